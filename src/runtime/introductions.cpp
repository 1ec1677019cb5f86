#include "runtime/introductions.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "coll/values.hpp"
#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::runtime {
namespace {

// What one process says of itself. Every member sees all of them, and so draws the same conclusion.
struct Member {
  boot::Peer peer;
  std::string terms;
  bool has_ucx;
  std::string trouble;
};

// Routes and algorithms are chosen on each side alone, so these must be alike.
std::string terms_of(const base::Settings& settings) {
  return base::format(
      "Weft {}, WEFT_BTL={} WEFT_COLL_ALGORITHMS={} WEFT_COLL_STAGE_LIMIT={} WEFT_CHECK={:d}",
      WEFT_VERSION, settings.btl, settings.coll_algorithms, settings.coll_stage_limit,
      settings.check);
}

base::Packed describe_self(Engine& engine, std::string_view trouble) {
  base::FieldWriter writer;
  writer.bytes(engine.job().introduction());
  writer.text(terms_of(engine.settings()));
  writer.value(engine.transports().ucx() != nullptr);
  writer.text(trouble);
  return writer.packed();
}

void learn_members(boot::Job& job, base::Bytes descriptions, std::vector<Member>& members) {
  for (base::FieldReader reader{descriptions}; !reader.at_end();) {
    members.push_back(
        {job.learn(reader.bytes()), reader.text(), reader.value<bool>(), reader.text()});
  }
}

// `trouble` says why this process cannot take part, if it cannot.
base::Task<std::vector<Member>> swap_descriptions(Engine& engine, const Parley& parley,
                                                  std::string_view trouble) {
  base::Packed own = describe_self(engine, trouble);
  const std::vector<base::Packed> each =
      co_await coll::allgather_lists(parley.call, std::move(own));
  base::Packed local;
  for (const base::Packed& description : each) {
    local.insert(local.end(), description.begin(), description.end());
  }
  std::vector<Member> members;
  learn_members(engine.job(), local, members);
  const base::Packed remote = co_await parley.swap(std::move(local));
  learn_members(engine.job(), remote, members);
  co_return members;
}

void check_members(boot::Job& job, const std::vector<Member>& members) {
  for (const Member& member : members) {
    if (member.terms != members.front().terms) {
      base::fail(MPI_ERR_OTHER, "connected jobs must be alike, but one has {} and another {}",
                 members.front().terms, member.terms);
    }
    if (!member.trouble.empty()) {
      base::fail(MPI_ERR_OTHER, "a process on {} cannot reach other hosts: {}",
                 job.host_name(member.peer), member.trouble);
    }
  }
}

bool lack_ucx(boot::Job& job, const std::vector<Member>& members) {
  const auto is_near = [&](const Member& member) { return job.shares_memory_with(member.peer); };
  return !std::ranges::all_of(members, is_near) && !std::ranges::all_of(members, &Member::has_ucx);
}

// Returns why it failed, if it did.
std::string try_to_open_ucx(Engine& engine) {
  try {
    engine.add_ucx();
    return "";
  } catch (const base::Error& error) {
    return error.what();
  }
}

}  // namespace

base::Task<> introduce(Engine& engine, const Parley& parley) {
  engine.transports().recycle_rings();
  std::vector<Member> members = co_await swap_descriptions(engine, parley, "");
  check_members(engine.job(), members);
  if (lack_ucx(engine.job(), members)) {
    const std::string trouble = try_to_open_ucx(engine);
    members = co_await swap_descriptions(engine, parley, trouble);
    check_members(engine.job(), members);
  }
  // A packet may need an answer, so nobody sends one until all know all.
  co_await coll::barrier(parley.call);
  base::Packed nothing;
  co_await parley.swap(std::move(nothing));
}

}  // namespace weft::runtime
