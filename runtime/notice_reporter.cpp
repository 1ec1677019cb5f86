#include "runtime/notice_reporter.hpp"

#include <array>
#include <cstdlib>
#include <utility>

#include "base/log.hpp"
#include "base/os/local_socket.hpp"
#include "base/serializer.hpp"
#include "runtime/locality.hpp"

namespace weft::runtime {
namespace {

using base::SlowPath;

// The claim outlasts the engine, so that a program which starts many sessions is told once too.
bool claim_until_exit(const boot::Job& job, SlowPath cause) {
  static std::array<base::Descriptor, static_cast<std::size_t>(SlowPath::count)> claims;
  std::optional<base::Descriptor> claim = claim_on_node(job, base::name_of(cause));
  if (claim) {
    claims.at(static_cast<std::size_t>(cause)) = std::move(*claim);
  }
  return claim.has_value();
}

bool reports_to_first_rank(boot::Job& job) {
  return index_of(job.self()) != 0 && job.is_job_wired_up() &&
         (job.ranks_on_node() < job.job_size() || spans_nodes(job, job.all_ranks()));
}

// Returns whether the cause was new to the set.
bool add_cause(std::atomic<base::SlowPaths>& causes, SlowPath cause) {
  return (causes.fetch_or(base::bit_of(cause)) & base::bit_of(cause)) == 0;
}

}  // namespace

// Its payload is the text.
struct NoticeReporter::NoticeHeader {
  static constexpr auto kind = btl::PacketKind::notice;
  SlowPath cause;
};

struct NoticeReporter::AckHeader {
  static constexpr auto kind = btl::PacketKind::notice_ack;
  SlowPath cause;
};

std::optional<base::Descriptor> claim_on_node(const boot::Job& job, std::string_view name) {
  const std::string key = base::format("{} {}", job.name_of(job.self()).job, name);
  return base::claim_name(base::socket_name_for(key));
}

NoticeReporter::NoticeReporter(const base::Settings& settings, boot::Job& job,
                               base::Scheduler& scheduler, btl::Dispatcher& dispatcher,
                               pml::Router router)
    : job_{job},
      scheduler_{scheduler},
      router_{std::move(router)},
      strict_{settings.strict},
      reported_{base::slow_paths_named(settings.silence)} {
  dispatcher.on(*this, &NoticeReporter::on_notice);
  dispatcher.on(*this, &NoticeReporter::on_ack);
  start_listening();
}

NoticeReporter::~NoticeReporter() {
  stop_listening();
}

bool NoticeReporter::wants(SlowPath cause) const {
  return (reported_.load(std::memory_order_relaxed) & base::bit_of(cause)) == 0;
}

void NoticeReporter::report(SlowPath cause, const std::string& what) {
  if (!add_cause(reported_, cause) || !claim_until_exit(job_, cause)) {
    return;
  }
  std::string text = base::format("rank {} on {}: {}.\n      {}\n      ", index_of(job_.self()),
                                  job_.host_name(job_.self()), what, base::remedy_for(cause));
  if (strict_) {
    job_.abort(EXIT_FAILURE,
               base::format("{}WEFT_STRICT makes this an error; WEFT_SILENCE={} accepts it.", text,
                            base::name_of(cause)));
  }
  text += base::format("WEFT_SILENCE={} hides this notice.", base::name_of(cause));

  // A process without descriptors can reach no peer, and finds out on a thread without the lock.
  if (cause == SlowPath::open_files || !reports_to_first_rank(job_)) {
    print_once(cause, text);
    return;
  }
  ++pending_acks_;
  scheduler_.detach(send_to_first_rank(cause, std::move(text)));
}

base::Task<> NoticeReporter::send_to_first_rank(SlowPath cause, std::string text) {
  // The announcement may have come from the middle of a transport's own work.
  co_await base::yield();
  text.resize(std::min(text.size(), btl::least_payload_limit));
  const boot::Peer first{0};
  btl::Transport* transport = router_(first).packets;
  const NoticeHeader header{cause};
  co_await base::until([&] {
    return transport->try_send(first, btl::header_of(header), base::bytes_of_text(text));
  });
}

void NoticeReporter::on_notice(const NoticeHeader& header, btl::Packet& packet) {
  print_once(header.cause, base::text_of(packet.payload));
  router_(packet.source).packets->send(packet.source, btl::header_of(AckHeader{header.cause}));
}

void NoticeReporter::on_ack(const AckHeader& /*header*/, btl::Packet& /*packet*/) {
  --pending_acks_;
}

void NoticeReporter::print_once(SlowPath cause, std::string_view text) {
  if (add_cause(printed_, cause)) {
    base::print_line(text);
  }
}

}  // namespace weft::runtime
