#include "runtime/communicator.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "coll/team.hpp"
#include "runtime/engine.hpp"
#include "runtime/roster.hpp"

namespace weft::runtime {
namespace {

base::Ref<Communicator> predefined(Engine& engine, Group group,
                                   std::shared_ptr<pml::Mailbox> mailbox) {
  auto communicator = base::make_ref<Communicator>(engine, std::move(group));
  const std::vector<pml::MailboxId> ids(communicator->size(), pml::id_of(*mailbox));
  communicator->connect(std::move(mailbox), {.local = ids});
  return communicator;
}

}  // namespace

base::Ref<Communicator> Communicator::world(Engine& engine) {
  auto world = predefined(engine, Group::of_job(engine.job()),
                          engine.messenger().well_known_mailbox(pml::world_mailbox));
  world->handle = MPI_COMM_WORLD;
  world->name = "MPI_COMM_WORLD";
  return world;
}

base::Ref<Communicator> Communicator::self(Engine& engine) {
  auto self = predefined(engine, Group::of_self(engine.job()), engine.messenger().open_mailbox());
  self->handle = MPI_COMM_SELF;
  self->name = "MPI_COMM_SELF";
  return self;
}

Communicator::Communicator(Engine& engine, Group group, Group remote_group)
    : engine_{engine},
      group_{std::move(group)},
      remote_group_{std::move(remote_group)},
      hold_{engine.acquaintances(), group_, remote_group_} {}

Communicator::~Communicator() = default;

void Communicator::connect(std::shared_ptr<pml::Mailbox> own,
                           const Sides<pml::MailboxId>& mailboxes) {
  Roster peers = roster_of(peer_group(), is_inter() ? mailboxes.remote : mailboxes.local);
  pml::Context& context =
      context_.emplace(engine_.messenger(), std::move(own), rank(), std::move(peers));
  if (is_inter()) {
    team_ = std::make_unique<coll::Team>(engine_.collectives(), context,
                                         roster_of(group_, mailboxes.local));
  } else {
    team_ = std::make_unique<coll::Team>(engine_.collectives(), context);
  }
}

coll::Team& Communicator::team() {
  if (team_ == nullptr) {
    fail_unconnected();
  }
  return *team_;
}

int Communicator::compare(const Communicator& other) const {
  if (this == &other) {
    return MPI_IDENT;
  }
  static_assert(MPI_IDENT < MPI_SIMILAR && MPI_SIMILAR < MPI_UNEQUAL);
  const int likeness =
      std::max(group_.compare(other.group_), remote_group_.compare(other.remote_group_));
  return likeness == MPI_IDENT ? MPI_CONGRUENT : likeness;
}

Attributes::Owner Communicator::as_attribute_owner() const {
  return {handle, engine_.scheduler().lock()};
}

void Communicator::fail_unconnected() {
  base::fail(MPI_ERR_COMM,
             "the communicator is not ready: complete the request of its MPI_Comm_idup first");
}

}  // namespace weft::runtime
