#include "mpi/comm/address_exchange.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "coll/values.hpp"
#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::mpi {
namespace {

// One process's description. Every member sees all of them, and so draws the same conclusion.
struct Member {
  boot::Peer peer;
  std::string config;
  bool has_network;
  std::string error_text;
};

// Routes and algorithms are chosen on each side alone, so these must be alike.
std::string config_of(const base::Settings& settings) {
  const auto value_of = [&]<class Value>(Value base::Settings::*member) {
    using Printed = std::conditional_t<std::is_same_v<Value, bool>, int, Value>;
    return base::format("{}", static_cast<Printed>(settings.*member));
  };
  std::string config = base::format("Weft {},", WEFT_VERSION);
  for (const base::Setting& setting : base::settings_table()) {
    if (setting.is_shared(base::Shared::between_jobs)) {
      config += base::format(" {}={}", setting.name, std::visit(value_of, setting.member));
    }
  }
  return config;
}

base::Packed describe_self(runtime::Engine& engine, std::string_view error_text) {
  base::Serializer writer;
  writer.bytes(engine.job().export_modex());
  writer.text(config_of(engine.settings()));
  writer.value(engine.transports().network() != nullptr);
  writer.text(error_text);
  return writer.packed();
}

void import_members(boot::Job& job, base::Bytes descriptions, std::vector<Member>& members) {
  for (base::Deserializer reader{descriptions}; !reader.at_end();) {
    members.push_back(
        {job.import_modex(reader.bytes()), reader.text(), reader.value<bool>(), reader.text()});
  }
}

// `error_text` says why this process cannot take part, if it cannot.
base::Task<std::vector<Member>> swap_descriptions(runtime::Engine& engine,
                                                  const LeaderExchange& leader_exchange,
                                                  std::string_view error_text) {
  base::Packed own = describe_self(engine, error_text);
  const std::vector<base::Packed> each =
      co_await coll::allgather_lists(leader_exchange.call, std::move(own));
  base::Packed local;
  for (const base::Packed& description : each) {
    local.insert(local.end(), description.begin(), description.end());
  }
  std::vector<Member> members;
  import_members(engine.job(), local, members);
  const base::Packed remote = co_await leader_exchange.swap(std::move(local));
  import_members(engine.job(), remote, members);
  co_return members;
}

void check_members(boot::Job& job, const std::vector<Member>& members) {
  for (const Member& member : members) {
    if (member.config != members.front().config) {
      base::fail(MPI_ERR_OTHER, "connected jobs must be alike, but one has {} and another {}",
                 members.front().config, member.config);
    }
    if (!member.error_text.empty()) {
      base::fail(MPI_ERR_OTHER, "a process on {} cannot reach other hosts: {}",
                 job.host_name(member.peer), member.error_text);
    }
  }
}

bool lack_network(boot::Job& job, const std::vector<Member>& members) {
  const auto is_near = [&](const Member& member) { return job.shares_memory_with(member.peer); };
  return !std::ranges::all_of(members, is_near) &&
         !std::ranges::all_of(members, &Member::has_network);
}

// Returns why it failed, if it did.
std::string try_to_open_network(runtime::Engine& engine) {
  try {
    engine.open_network();
    return "";
  } catch (const base::Error& error) {
    return error.what();
  }
}

}  // namespace

base::Task<> exchange_addresses(runtime::Engine& engine, const LeaderExchange& leader_exchange) {
  engine.transports().recycle_rings();
  std::vector<Member> members = co_await swap_descriptions(engine, leader_exchange, "");
  check_members(engine.job(), members);
  if (lack_network(engine.job(), members)) {
    const std::string error_text = try_to_open_network(engine);
    members = co_await swap_descriptions(engine, leader_exchange, error_text);
    check_members(engine.job(), members);
  }
  // A packet may need an answer, so no member sends one until all have every address.
  co_await coll::barrier(leader_exchange.call);
  base::Packed nothing;
  co_await leader_exchange.swap(std::move(nothing));
}

}  // namespace weft::mpi
