#include "coll/team.hpp"

#include <algorithm>
#include <utility>

#include "boot/directory.hpp"
#include "btl/remote_memory.hpp"
#include "coll/board/board.hpp"
#include "pml/messenger.hpp"

namespace weft::coll {

struct Team::LocalSide {
  LocalSide(Resources& resources, const pml::Context& remote, std::vector<pml::Address> members)
      : context{remote.messenger(), remote.mailbox(), remote.rank(), std::move(members)},
        team{resources, context} {}

  pml::Context context;
  Team team;
};

Team::Team(Resources& resources, pml::Context& context)
    : resources_{resources}, context_{context} {}

Team::Team(Resources& resources, pml::Context& context, std::vector<pml::Address> local_members)
    : resources_{resources},
      context_{context},
      local_side_{std::make_unique<LocalSide>(resources, context, std::move(local_members))} {}

Team::~Team() = default;

Team& Team::local() {
  return is_inter() ? local_side_->team : *this;
}

bool Team::on_one_node() {
  if (!on_one_node_) {
    boot::Directory& directory = context_.messenger().directory();
    const int node = directory.node_of(directory.self());
    on_one_node_ = std::ranges::all_of(context_.members(), [&](const pml::Address& member) {
      return directory.node_of(member.peer) == node;
    });
  }
  return *on_one_node_;
}

bool Team::can_map() {
  if (!can_map_) {
    btl::RemoteMemory* memory = resources_.remote_memory();
    can_map_ = memory != nullptr && on_one_node() &&
               std::ranges::all_of(context_.members(), [&](const pml::Address& member) {
                 return memory->serves(member.peer);
               });
  }
  return *can_map_;
}

void Team::set_board(std::unique_ptr<Board> board) {
  has_sought_board_ = true;
  board_ = std::move(board);
}

}  // namespace weft::coll
