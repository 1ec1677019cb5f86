// A team for processes that must agree on something but share no communicator of their own.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/immovable.hpp"
#include "coll/call.hpp"
#include "coll/team.hpp"
#include "pml/context.hpp"
#include "runtime/address_list.hpp"

namespace weft::runtime {

class Engine;

// It borrows matching queues that are open already. Its tag is a hash of `string_tag` and of the
// members' names, which keeps it apart from other teams there. Every member must use teams that
// have both in common in the same order.
class TemporaryTeam : base::Immovable {
 public:
  // This process is one of the members, and is listed with the context id of `match_queues`.
  TemporaryTeam(Engine& engine, std::shared_ptr<pml::MatchQueues> match_queues,
                const AddressList& members, std::string_view string_tag);

  // In the bootstrap context, which every process has. The members have passed Engine::wire_up.
  TemporaryTeam(Engine& engine, std::span<const boot::Peer> members, std::string_view string_tag);

  coll::Call call() { return {team_, tag_}; }

 private:
  pml::Context context_;
  coll::Team team_;
  pml::Tag tag_;
};

}  // namespace weft::runtime
