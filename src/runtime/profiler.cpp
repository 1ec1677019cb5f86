#include "runtime/profiler.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>

#include "base/fields.hpp"
#include "base/log.hpp"
#include "coll/values.hpp"
#include "profile/measurement.hpp"
#include "profile/report.hpp"
#include "profile/trace_file.hpp"
#include "runtime/common_clock.hpp"
#include "runtime/engine.hpp"
#include "runtime/meeting.hpp"

namespace weft::runtime {
namespace {

// Rank 0 takes the other ranks' results one after another, and so needs little memory.
constexpr pml::Rank collector = 0;
constexpr std::size_t trace_piece_bytes = base::mebibyte;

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

// The last piece is empty.
struct PieceHeading {
  std::size_t bytes;
  std::uint64_t dropped_calls;
};

datatype::Buffer text_buffer(const std::string& text) {
  return datatype::Buffer::on_host(base::bytes_of_text(text));
}

base::Task<> send_trace(coll::Call call, profile::TraceText& text, std::uint64_t dropped_calls) {
  PieceHeading heading{.dropped_calls = dropped_calls};
  const datatype::Buffer announcement = coll::buffer_of(heading);
  do {
    const std::string piece = text.next_piece(trace_piece_bytes);
    const datatype::Buffer payload = text_buffer(piece);
    heading.bytes = piece.size();
    co_await call.send(announcement, collector);
    co_await call.send(payload, collector);
  } while (heading.bytes != 0);
}

// After a failure it drops what it is given, so that the other ranks can still finish.
class TraceWriter {
 public:
  void write(std::string_view piece) {
    try {
      if (!failed_) {
        job_trace_file->append(piece);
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
  std::string piece;
  do {
    piece = text.next_piece(trace_piece_bytes);
    writer.write(piece);
  } while (!piece.empty());

  PieceHeading heading{};
  const datatype::Buffer announcement = coll::buffer_of(heading);
  for (pml::Rank rank = 1; rank < call.size(); ++rank) {
    do {
      co_await call.receive(announcement, rank);
      call.throw_if_failed();
      piece.resize(heading.bytes);
      const datatype::Buffer payload = text_buffer(piece);
      co_await call.receive(payload, rank);
      call.throw_if_failed();
      writer.write(piece);
    } while (!piece.empty());
    dropped_calls += heading.dropped_calls;
  }
  if (dropped_calls != 0) {
    base::notice("the trace leaves out the last {} calls; raise WEFT_TRACE_LIMIT to keep them",
                 dropped_calls);
  }
}

base::Task<> gather_trace(coll::Call call, boot::Job& job, profile::Recording recording,
                          profile::ClockReading first_reading) {
  const profile::ClockReading last_reading = co_await read_common_clock(call);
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

Profiler::Profiler(Engine& engine) : engine_{engine} {
  const base::Settings& settings = engine.settings();
  profile::join_job(boot::index_of(engine.job().self()), engine.job().job_size());
  if (settings.nvtx && profile::NvtxRanges::tool_is_attached()) {
    nvtx_.emplace();
  }
  // The comparison of collectives learns from a call's measurement which function it is.
  if (settings.check || settings.report || !settings.trace.empty()) {
    demand_.emplace();
  }
  const bool has_met_job = engine.job().has_met_all();
  if (!settings.trace.empty()) {
    if (has_met_job) {
      engine.progress().run(start_trace());
    } else {
      engine.on_meeting_whole_job = [this] { return start_trace(); };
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
  if (!settings.trace.empty() && has_met_job) {
    meet();
  }
}

base::Task<> Profiler::start_trace() {
  boot::Job& job = engine_.job();
  if (boot::index_of(job.self()) == collector) {
    open_trace_file(job, engine_.settings().trace);
  }
  Meeting meeting{engine_, Group::of_job(job), "the start of the trace"};
  first_reading_ = co_await read_common_clock(meeting.call());
}

void Profiler::finish() {
  const base::Settings& settings = engine_.settings();
  if (!settings.report && settings.trace.empty()) {
    return;
  }
  const profile::Snapshot last = profile::Snapshot::take();
  profile::Recording recording = profile::Timeline::of_process().stop();
  boot::Job& job = engine_.job();
  if (!job.has_met_all()) {
    if (job.has_met_others()) {
      base::notice("rank {} makes no report or trace, because no communicator had all the ranks",
                   boot::index_of(job.self()));
    }
    return;
  }
  meet();

  Meeting meeting{engine_, Group::of_job(job), "the end of the profile"};
  if (!settings.trace.empty()) {
    engine_.progress().run(gather_trace(meeting.call(), job, std::move(recording), first_reading_));
  }
  if (settings.report) {
    profile::Summary summary = profile::Summary::of(last.since(baseline_), job.job_size());
    engine_.progress().run(gather_report(meeting.call(), job, std::move(summary)));
  }
}

// Keeps the profiler's messages apart from the program's, which alone are counted. It goes through
// the launcher, and so is no message itself.
void Profiler::meet() {
  engine_.job().barrier([&] { engine_.progress().poll(); });
}

}  // namespace weft::runtime
