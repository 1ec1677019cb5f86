#include "coll/team.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "boot/directory.hpp"
#include "btl/remote_memory.hpp"
#include "coll/board/board.hpp"
#include "coll/job.hpp"
#include "coll/levels/levels.hpp"
#include "pml/messenger.hpp"

namespace weft::coll {

Subteam::Subteam(const Team& parent, Rank rank, std::vector<pml::Address> members)
    : context{parent.context().messenger(), parent.context().mailbox(), rank, std::move(members)},
      team{parent.resources(), context} {}

Team::Team(Resources& resources, pml::Context& context)
    : resources_{resources}, context_{context} {}

Team::Team(Resources& resources, pml::Context& context, std::vector<pml::Address> local_members)
    : resources_{resources},
      context_{context},
      local_side_{std::make_unique<Subteam>(*this, context.rank(), std::move(local_members))} {}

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

Levels& Team::levels() {
  if (!levels_) {
    levels_ = std::make_unique<Levels>(*this);
  }
  return *levels_;
}

std::span<const Rank> Team::ring_order() {
  if (!ring_order_) {
    std::vector<Rank> order;
    // Each job knows the positions of its own ranks only.
    const boot::Directory& directory = context_.messenger().directory();
    const bool is_one_job = std::ranges::all_of(
        context_.members(),
        [&](const pml::Address& member) { return directory.is_of_own_job(member.peer); });
    if (const auto& position = resources_.ring_position();
        position && is_one_job && on_one_node()) {
      order.resize(size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, {}, [&](Rank rank) {
        return std::pair{position(context_.members()[rank].peer), rank};
      });
    }
    ring_order_ = std::move(order);
  }
  return *ring_order_;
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

Hunch& Team::hunch(Collective collective) {
  if (hunches_.empty()) {
    hunches_.resize(static_cast<std::size_t>(Collective::count));
  }
  return hunches_[static_cast<std::size_t>(collective)];
}

std::size_t Team::stage_limit() {
  if (!stage_limit_) {
    const auto card = context_.messenger().directory().card_of(context_.members().front().peer,
                                                               Resources::stage_limit_card);
    stage_limit_ = card ? base::read_as<std::size_t>(*card) : resources_.stage_limit();
  }
  return *stage_limit_;
}

void Team::set_board(std::unique_ptr<Board> board) {
  has_sought_board_ = true;
  board_ = std::move(board);
  if (board_) {
    board_->name_members(context_.members());
  }
}

}  // namespace weft::coll
