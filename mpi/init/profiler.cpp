#include "mpi/init/profiler.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>

#include <algorithm>
#include <limits>
#include <numeric>
#include "base/async/task.hpp"
#include "base/log.hpp"
#include "base/serializer.hpp"
#include "coll/call.hpp"
#include "coll/values.hpp"
#include "diag/profile/measurement.hpp"
#include "diag/profile/report.hpp"
#include "diag/profile/trace_file.hpp"
#include "diag/profile/trace_text.hpp"
#include "mpi/comm/group.hpp"
#include "pml/pml.hpp"
#include "runtime/engine.hpp"
#include "runtime/temporary_team.hpp"

namespace weft::mpi {
namespace {

constexpr pml::Rank reference_rank = 0;

// The first round trip pays for connecting, and any may be interrupted.
constexpr int clock_round_trips = 16;

base::Task<> serve_time_requests(coll::Call& call) {
  base::Nanoseconds time = 0;
  const datatype::Buffer answer = coll::buffer_of(time);
  for (pml::Rank rank = 1; rank < call.size(); ++rank) {
    for (int trip = 0; trip < clock_round_trips; ++trip) {
      co_await call.signal(coll::proc_null, rank);
      time = base::now();
      co_await call.send(answer, rank);
    }
  }
}

// Each time was read between the request and the reply's arrival, which bounds the clocks' offset.
base::Task<base::Nanoseconds> measure_offset(coll::Call& call) {
  base::Nanoseconds least = std::numeric_limits<base::Nanoseconds>::min();
  base::Nanoseconds most = std::numeric_limits<base::Nanoseconds>::max();
  base::Nanoseconds time = 0;
  const datatype::Buffer answer = coll::buffer_of(time);
  for (int trip = 0; trip < clock_round_trips; ++trip) {
    const base::Nanoseconds asked = base::now();
    co_await call.signal(reference_rank, coll::proc_null);
    co_await call.receive(answer, reference_rank);
    least = std::max(least, time - base::now());
    most = std::min(most, time - asked);
  }
  // Even on one node, a container may have a clock of its own.
  const pml::Context& context = call.team().context();
  const bool on_same_node =
      context.pml().peer_table().shares_memory_with(context.members()[reference_rank].peer);
  if (on_same_node && least <= 0 && most >= 0) {
    co_return 0;
  }
  co_return std::midpoint(least, most);
}

// Relates each rank's clock to that of rank 0. Collective. It is exact for the ranks that share
// rank 0's clock, and for the others it errs by half the quickest round trip at most.
base::Task<profile::ClockReading> read_synchronized_clock(coll::Call call) {
  base::Nanoseconds offset = 0;
  if (call.rank() == reference_rank) {
    co_await serve_time_requests(call);
  } else {
    offset = co_await measure_offset(call);
  }
  call.throw_if_failed();
  const base::Nanoseconds own = base::now();
  co_return profile::ClockReading{own, own + offset};
}

// Rank 0 takes the other ranks' results one after another, and so needs little memory.
constexpr pml::Rank collector = 0;
constexpr std::size_t trace_chunk_bytes = base::mebibyte;

// It lasts as long as the process, so that the engines of later sessions add to the same trace.
profile::TraceFile* job_trace_file = nullptr;

// A child inherits the setting, and must not write over its parent's trace.
std::string own_trace_path(boot::Job& job, const std::string& setting) {
  if (!job.is_child()) {
    return setting;
  }
  std::filesystem::path path{setting};
  return path.replace_filename(base::format("{}.{}.{}{}", path.stem().string(),
                                            job.host_name(job.self()), getpid(),
                                            path.extension().string()));
}

void open_trace_file(boot::Job& job, const std::string& setting) {
  const std::string path = own_trace_path(job, setting);
  try {
    if (job_trace_file == nullptr || job_trace_file->path() != path) {
      delete std::exchange(job_trace_file, new profile::TraceFile{path});
    }
  } catch (const base::Error& error) {
    job.abort(EXIT_FAILURE, base::format("WEFT_TRACE: {}", error.what()));
  }
}

base::Task<> gather_report(coll::Call call, boot::Job& job, profile::Summary summary) {
  const datatype::Buffer overall = coll::buffer_of(summary.overall);
  const datatype::Buffer calls = coll::buffer_of(summary.calls);
  if (call.rank() != collector) {
    co_await call.send(overall, collector);
    co_await call.send(calls, collector);
    co_return;
  }
  profile::Report report{call.size()};
  report.add(collector, summary);
  for (pml::Rank rank = 1; rank < call.size(); ++rank) {
    co_await call.receive(overall, rank);
    co_await call.receive(calls, rank);
    report.add(rank, summary);
  }
  call.throw_if_failed();
  std::fflush(stdout);
  base::print_line(report.text([&](int rank) { return job.host_name(boot::Peer(rank)); }));
}

// The last chunk is empty.
struct ChunkHeader {
  std::size_t bytes;
  std::uint64_t dropped_calls;
};

datatype::Buffer text_buffer(const std::string& text) {
  return datatype::Buffer::on_host(base::bytes_of_text(text));
}

base::Task<> send_trace(coll::Call call, profile::TraceText& text, std::uint64_t dropped_calls) {
  ChunkHeader header{.dropped_calls = dropped_calls};
  const datatype::Buffer announcement = coll::buffer_of(header);
  do {
    const std::string chunk = text.next_chunk(trace_chunk_bytes);
    const datatype::Buffer payload = text_buffer(chunk);
    header.bytes = chunk.size();
    co_await call.send(announcement, collector);
    co_await call.send(payload, collector);
  } while (header.bytes != 0);
}

// After a failure it drops what it is given, so that the other ranks can still finish.
class TraceWriter {
 public:
  void write(std::string_view chunk) {
    try {
      if (!failed_) {
        job_trace_file->append(chunk);
      }
    } catch (const base::Error& error) {
      failed_ = true;
      base::notice("the trace is incomplete: {}", error.what());
    }
  }

 private:
  bool failed_ = false;
};

base::Task<> write_trace(coll::Call call, profile::TraceText& text, std::uint64_t dropped_calls) {
  TraceWriter writer;
  std::string chunk;
  do {
    chunk = text.next_chunk(trace_chunk_bytes);
    writer.write(chunk);
  } while (!chunk.empty());

  ChunkHeader header{};
  const datatype::Buffer announcement = coll::buffer_of(header);
  for (pml::Rank rank = 1; rank < call.size(); ++rank) {
    do {
      co_await call.receive(announcement, rank);
      call.throw_if_failed();
      chunk.resize(header.bytes);
      const datatype::Buffer payload = text_buffer(chunk);
      co_await call.receive(payload, rank);
      call.throw_if_failed();
      writer.write(chunk);
    } while (!chunk.empty());
    dropped_calls += header.dropped_calls;
  }
  if (dropped_calls != 0) {
    base::notice("the trace leaves out the last {} calls; raise WEFT_TRACE_LIMIT to keep them",
                 dropped_calls);
  }
}

base::Task<> gather_trace(coll::Call call, boot::Job& job, profile::Recording recording,
                          profile::ClockReading first_reading) {
  const profile::ClockReading last_reading = co_await read_synchronized_clock(call);
  const std::uint64_t dropped_calls = recording.dropped;
  profile::TraceText text{call.rank(), job.host_name(job.self()), std::move(recording),
                          profile::ClockMap{first_reading, last_reading}};
  if (call.rank() == collector) {
    co_await write_trace(call, text, dropped_calls);
  } else {
    co_await send_trace(call, text, dropped_calls);
  }
}

}  // namespace

Profiler::Profiler(runtime::Engine& engine) : engine_{engine} {
  const base::Settings& settings = engine.settings();
  profile::join_job(boot::index_of(engine.job().self()), engine.job().job_size());
  if (settings.nvtx && profile::NvtxRanges::tool_is_attached()) {
    nvtx_.emplace();
  }
  // The consistency check of collectives learns from a call's measurement which function it is.
  if (settings.check || settings.report || !settings.trace.empty()) {
    enable_guard_.emplace();
  }
  const bool is_job_wired_up = engine.job().is_job_wired_up();
  if (!settings.trace.empty()) {
    if (is_job_wired_up) {
      engine.progress().run(start_trace());
    } else {
      engine.on_job_wire_up = [this] { return start_trace(); };
    }
    profile::Timeline::of_process().start(settings.trace_limit);
  }
  if (settings.report) {
    baseline_ = profile::Snapshot::take();
    engine.measure_traffic();

    // The call that starts MPI is in the report, and so its time must be part of the whole.
    if (const profile::Measurement* starting = profile::Measurement::current()) {
      baseline_.elapsed = starting->event.start;
    }
  }
  if (!settings.trace.empty() && is_job_wired_up) {
    synchronize();
  }
}

base::Task<> Profiler::start_trace() {
  boot::Job& job = engine_.job();
  if (boot::index_of(job.self()) == collector) {
    open_trace_file(job, engine_.settings().trace);
  }
  runtime::TemporaryTeam temporary_team{engine_, Group::of_job(job).members(),
                                        "the start of the trace"};
  first_reading_ = co_await read_synchronized_clock(temporary_team.call());
}

void Profiler::finish() {
  const base::Settings& settings = engine_.settings();
  if (!settings.report && settings.trace.empty()) {
    return;
  }
  const profile::Snapshot last = profile::Snapshot::take();
  profile::Recording recording = profile::Timeline::of_process().stop();
  boot::Job& job = engine_.job();
  if (!job.is_job_wired_up()) {
    if (job.has_committed_modex()) {
      base::notice("rank {} makes no report or trace, because no communicator had all the ranks",
                   boot::index_of(job.self()));
    }
    return;
  }
  synchronize();

  runtime::TemporaryTeam temporary_team{engine_, Group::of_job(job).members(),
                                        "the end of the profile"};
  if (!settings.trace.empty()) {
    engine_.progress().run(
        gather_trace(temporary_team.call(), job, std::move(recording), first_reading_));
  }
  if (settings.report) {
    profile::Summary summary = profile::Summary::of(last.since(baseline_), job.job_size());
    engine_.progress().run(gather_report(temporary_team.call(), job, std::move(summary)));
  }
}

// Keeps the profiler's messages apart from the program's, which alone are counted. It goes through
// the launcher, and so is no message itself.
void Profiler::synchronize() {
  engine_.job().barrier([&] { engine_.progress().poll(); });
}

}  // namespace weft::mpi
