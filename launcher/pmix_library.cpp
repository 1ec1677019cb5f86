#include "launcher/pmix_library.hpp"

#include <pmix.h>
#include <pmix_server.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>

#include "base/os/local_socket.hpp"
#include "base/pmix/pmix_attributes.hpp"
#include "base/pmix/pmix_plugins.hpp"
#include "base/pmix/rank_report.hpp"
#include "launcher/pmix_server.hpp"

namespace weft::launcher {
namespace {

// PMIx has one server in a process, and passes no context to some of its upcalls.
int event_pipe = -1;

std::map<int, std::string> job_names;

// Adds a list in the compressed form that `compress` makes.
void add_compressed(base::PmixAttributes& job, const char* key, const std::string& list,
                    pmix_status_t (*compress)(const char*, char**)) {
  char* compressed = nullptr;
  base::check_pmix(compress(list.c_str(), &compressed), "describe the job");
  const std::unique_ptr<char, decltype(&std::free)> owner{compressed, std::free};
  job.add(key, compressed, PMIX_REGEX);
}

void describe_rank(base::PmixAttributes& job, pmix_rank_t rank, const Placement::Rank& place) {
  base::PmixAttributes attributes;
  attributes.add(PMIX_RANK, &rank, PMIX_PROC_RANK);
  attributes.add(PMIX_APPNUM, static_cast<std::uint32_t>(place.program));
  attributes.add(PMIX_LOCAL_RANK, static_cast<std::uint16_t>(place.local_rank));
  attributes.add(PMIX_NODE_RANK, static_cast<std::uint16_t>(place.local_rank));
  job.add(PMIX_PROC_DATA, attributes);
}

void describe_job(base::PmixAttributes& job, const Placement& placement,
                  const topo::Machine& machine) {
  std::string ranks = "0";
  for (int rank = 1; rank < placement.size(); ++rank) {
    ranks += base::format(",{}", rank);
  }
  job.add(PMIX_JOB_SIZE, static_cast<std::uint32_t>(placement.size()));
  job.add(PMIX_LOCAL_SIZE, static_cast<std::uint32_t>(placement.size()));
  job.add(PMIX_UNIV_SIZE, static_cast<std::uint32_t>(placement.universe_size));
  add_compressed(job, PMIX_NODE_MAP, this_host_name(), PMIx_generate_regex);
  add_compressed(job, PMIX_PROC_MAP, ranks, PMIx_generate_ppn);
  // Without this, PMIx_Init in every rank discovers the machine again, with all its PCI devices.
  job.add(PMIX_HWLOC_XML_V2, machine.to_xml());
  for (int rank = 0; rank < placement.size(); ++rank) {
    describe_rank(job, rank, placement.ranks[rank]);
  }
}

// PMIx lets in anybody who knows a job's name, so it is too long to guess. It ends in its number.
std::string name_for_job(int number) {
  return base::format("weft.{}.{}.{}", getpid(), base::to_text(base::random_socket_name()), number);
}

int number_of_job(std::string_view name) {
  return base::parse_integer<int>(name.substr(name.rfind('.') + 1)).value_or(-1);
}

// The upcalls below run on PMIx's thread.
pmix_status_t report(RankEvent::Kind kind, const pmix_proc_t* client, int code,
                     pmix_op_cbfunc_t reply, void* reply_data) noexcept {
  const RankEvent event{kind, static_cast<int>(client->rank), code, number_of_job(client->nspace)};
  if (write(event_pipe, &event, sizeof event) < 0) {
    return PMIX_ERR_UNREACH;
  }
  if (reply != nullptr) {
    reply(PMIX_SUCCESS, reply_data);
  }
  return PMIX_SUCCESS;
}

template <RankEvent::Kind kind>
pmix_status_t on_change(const pmix_proc_t* client, void* /*context*/, pmix_op_cbfunc_t reply,
                        void* reply_data) noexcept {
  return report(kind, client, 0, reply, reply_data);
}

pmix_status_t on_abort(const pmix_proc_t* client, void* /*context*/, int code,
                       const char* /*message*/, pmix_proc_t* /*targets*/,
                       std::size_t /*target_count*/, pmix_op_cbfunc_t reply,
                       void* reply_data) noexcept {
  return report(RankEvent::Kind::aborted, client, code, reply, reply_data);
}

pmix_status_t on_report(const pmix_proc_t* client, const pmix_proc_t* /*targets*/,
                        std::size_t /*target_count*/, const pmix_info_t* directives,
                        std::size_t count, pmix_info_cbfunc_t /*reply*/,
                        void* /*reply_data*/) noexcept {
  using Kind = RankEvent::Kind;
  if (count == 0 || directives->value.type != PMIX_INT) {
    return PMIX_ERR_NOT_SUPPORTED;
  }
  const std::string_view key = directives->key;
  const int value = directives->value.data.integer;
  if (key == base::awaits_report) {
    report(Kind::awaits, client, value, nullptr, nullptr);
  } else if (key == base::connected_report) {
    report(value != 0 ? Kind::joins_other_job : Kind::leaves_other_jobs, client, 0, nullptr,
           nullptr);
  } else {
    return PMIX_ERR_NOT_SUPPORTED;
  }
  return PMIX_OPERATION_SUCCEEDED;
}

void on_lost_connection(std::size_t /*handler*/, pmix_status_t /*status*/,
                        const pmix_proc_t* client, pmix_info_t* /*details*/,
                        std::size_t /*detail_count*/, pmix_info_t* /*results*/,
                        std::size_t /*result_count*/, pmix_event_notification_cbfunc_fn_t reply,
                        void* reply_data) noexcept {
  report(RankEvent::Kind::vanished, client, 0, nullptr, nullptr);
  if (reply != nullptr) {
    reply(PMIX_EVENT_ACTION_COMPLETE, nullptr, 0, nullptr, nullptr, reply_data);
  }
}

// The other stores are slower to start and leave files. The other kind of credential needs munge.
Environment pmix_choices() {
  return {{"PMIX_MCA_gds", "hash"}, {"PMIX_MCA_psec", "native"}};
}

void configure_through_environment() {
  for (const auto& [name, value] : environment_from(environ)) {
    if (belongs_to_outer_job(name)) {
      unsetenv(name.c_str());
    }
  }
  for (const auto& [name, value] : pmix_choices()) {
    setenv(name.c_str(), value.c_str(), 1);
  }
}

void start_server(const topo::Machine& machine) {
  const base::BundledPmixPlugins plugins{reinterpret_cast<const void*>(&PMIx_server_init)};
  pmix_server_module_t upcalls{};
  upcalls.client_connected = on_change<RankEvent::Kind::connected>;
  upcalls.client_finalized = on_change<RankEvent::Kind::finalized>;
  upcalls.abort = on_abort;
  upcalls.job_control = on_report;

  pmix_topology_t topology{const_cast<char*>("hwloc"), machine.native()};
  pmix_info_t borrowed_topology{.key = PMIX_TOPOLOGY2};
  borrowed_topology.value.type = PMIX_TOPO;
  borrowed_topology.value.data.topo = &topology;
  base::check_pmix(PMIx_server_init(&upcalls, &borrowed_topology, 1),
                   "start the PMIx server, which needs the loopback interface");

  pmix_status_t code = PMIX_ERR_LOST_CONNECTION;
  const pmix_status_t handler =
      PMIx_Register_event_handler(&code, 1, nullptr, 0, on_lost_connection, nullptr, nullptr);
  base::check_pmix(std::min(handler, PMIX_SUCCESS), "watch the ranks' connections");
}

struct FreeList {
  void operator()(char** list) const { PMIX_ARGV_FREE(list); }
};

Environment variables_for(const pmix_proc_t& client) {
  char** list = nullptr;
  const pmix_status_t status = PMIx_server_setup_fork(&client, &list);
  const std::unique_ptr<char*, FreeList> owner{list};
  base::check_pmix(status, "prepare the ranks' environment");
  Environment variables = pmix_choices();
  overlay(variables, environment_from(list));
  return variables;
}

}  // namespace

void start_pmix(const topo::Machine& machine, int pipe) {
  event_pipe = pipe;
  configure_through_environment();
  start_server(machine);
}

Environment register_job(int number, const Placement& placement, const topo::Machine& machine) {
  pmix_proc_t first{};
  job_names[number] = name_for_job(number);
  job_names[number].copy(first.nspace, PMIX_MAX_NSLEN);
  base::PmixAttributes job;
  describe_job(job, placement, machine);
  base::check_pmix(PMIx_server_register_nspace(first.nspace, placement.size(), job.data(),
                                               job.size(), nullptr, nullptr),
                   "register the job");
  for (pmix_proc_t client = first; client.rank < placement.ranks.size(); ++client.rank) {
    base::check_pmix(
        PMIx_server_register_client(&client, geteuid(), getegid(), nullptr, nullptr, nullptr),
        "register a rank");
  }
  return variables_for(first);
}

void deregister_job(int number) {
  if (const auto name = job_names.extract(number)) {
    pmix_nspace_t job{};
    name.mapped().copy(job, PMIX_MAX_NSLEN);
    PMIx_server_deregister_nspace(job, nullptr, nullptr);
  }
}

bool belongs_to_outer_job(std::string_view name) {
  return name.starts_with("PMIX_") && !name.starts_with("PMIX_MCA_") &&
         name != "PMIX_INSTALL_PREFIX";
}

}  // namespace weft::launcher
