#include "gpu/engine/device_engine.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/async/semaphore.hpp"
#include "base/bytes.hpp"
#include "base/cpu.hpp"
#include "gpu/context.hpp"
#include "gpu/engine/arena.hpp"
#include "gpu/engine/dma_step.hpp"
#include "gpu/pending_stream_wait.hpp"

namespace weft::gpu {
namespace {

// These come from weft-bench latency bandwidth halo step --buffers device, under MPS. The latency
// queue's kernel is small, so that it finds room beside the program's and those of other ranks.
constexpr unsigned latency_followers = 32;
constexpr std::size_t largest_latency_step = 4 * base::mebibyte;
constexpr std::size_t longest_latency_backlog = 2 * base::mebibyte;

// Finding a byte's place in a layout takes about as long as moving this many bytes.
constexpr std::size_t layout_cost = 4;

// After a wait that timed out, the host lets ever more time pass before the next attempt.
constexpr base::Nanoseconds first_retry_pause = 10 * base::microsecond;
constexpr base::Nanoseconds longest_retry_pause = 2 * base::millisecond;

// Under MPS, a launch starts within some microseconds if the GPU has room for it. Otherwise it may
// also wait for the time slices of other jobs, and then revoking it slows every process on the GPU.
constexpr base::Nanoseconds longest_start_under_mps = 200 * base::microsecond;
constexpr base::Nanoseconds longest_start_without_mps = 25 * base::millisecond;

// compute-sanitizer faults a kernel that touches memory which was allocated after its launch. So
// under that tool, no step joins a worker that has been launched.
const bool is_under_sanitizer = std::getenv("NV_SANITIZER_INJECTION_PORT_BASE") != nullptr;

bool admits(const CommandQueue& commands, const Step& step) {
  return commands.has_room_for(step) && (!is_under_sanitizer || commands.needs_new_worker());
}

bool has_layout(const Step& step) {
  return step.header.kind == StepKind::pack || step.header.kind == StepKind::unpack;
}

// In bytes read and written.
std::size_t cost_of(const Step& step) {
  return step.bytes * (step.header.inputs + step.header.outputs) *
         (has_layout(step) ? layout_cost : 1);
}

}  // namespace

struct DeviceEngine::Queue {
  Queue(DeviceEngine& engine, QueueKind kind, StreamKind stream_kind, unsigned blocks)
      : kind{kind},
        ring{reinterpret_cast<HostRing*>(engine.ring_pages_.data())[static_cast<int>(kind)]},
        stream{engine.context_.stream(stream_kind)},
        commands{ring, blocks - 1, [this, &engine, kind, blocks](WorkerArguments& arguments) {
                   const bool lingers = kind == QueueKind::latency && engine.is_concurrent_;
                   arguments.queue = kind;
                   arguments.linger_nanoseconds = lingers ? LingerPolicy::linger_time : 0;
                   stream.launch(blocks, arguments);
                   launch_time = base::now();
                 }} {}

  QueueKind kind;
  HostRing& ring;
  Stream& stream;
  CommandQueue commands;
  base::Nanoseconds launch_time = 0;

  // Keeps the steps that do not fit the ring from being polled.
  base::Semaphore admitted{ring_lines};
};

DeviceEngine::DeviceEngine(Context& context)
    : context_{context},
      tables_{context},
      ring_pages_{base::Mapping::anonymous(queue_kinds * sizeof(HostRing))},
      ring_pin_{std::make_unique<PinnedPages>(context, ring_pages_.bytes())},
      latency_queue_{std::make_unique<Queue>(*this, QueueKind::latency, StreamKind::worker,
                                             latency_followers + 1)},
      bulk_queue_{
          std::make_unique<Queue>(*this, QueueKind::bulk, StreamKind::on_device,
                                  context.attribute(cu::DeviceAttribute::multiprocessor_count) *
                                      workers_per_multiprocessor)} {}

// The kernels write to the rings until they end.
DeviceEngine::~DeviceEngine() {
  drain();
  context_.stream(StreamKind::to_host).drain();  // A revocation does too.
}

void DeviceEngine::drain() noexcept {
  for (Queue* queue : {latency_queue_.get(), bulk_queue_.get()}) {
    queue->commands.stop_worker();
    queue->stream.drain();
  }
}

void DeviceEngine::note_gpu_is_shared() {
  is_concurrent_ = !context_.is_time_sliced();
}

// A grid that fills the GPU must not wait, since it could keep a peer's kernel from starting.
DeviceEngine::Queue& DeviceEngine::queue_for(const Step& step) {
  const bool is_small = cost_of(step) <= largest_latency_step &&
                        latency_queue_->commands.backlog() <= longest_latency_backlog;
  return is_small || step.header.handoff != Handoff::none ? *latency_queue_ : *bulk_queue_;
}

DeviceEngine::Batch::~Batch() {
  if (--engine_.open_batches_ == 0) {
    engine_.latency_queue_->commands.flush();
    engine_.bulk_queue_->commands.flush();
  }
}

void DeviceEngine::submit(Queue& queue, Step& step, CommandQueue::Ticket& ticket) {
  // Idle blocks of the bulk queue's kernel would keep every other kernel off the GPU.
  const bool stops =
      &queue == bulk_queue_.get() ||
      (is_concurrent_ && !linger_policy_.should_linger(!queue.commands.needs_new_worker()));
  queue.commands.submit(step, ticket);
  if (stops) {
    queue.commands.stop_worker();
  }
}

// Among ranks that time-slice a GPU every launch may be late, and behind an enqueued wait so may
// every copy.
void DeviceEngine::revoke_if_late(Queue& queue, const Step& step) {
  const base::Nanoseconds longest_start =
      context_.is_time_sliced() ? longest_start_without_mps : longest_start_under_mps;
  if (queue.commands.can_revoke() && suits_copy_engine(step) && is_concurrent_ &&
      base::now() - queue.launch_time > longest_start + time_on_copy_engine(step) &&
      !PendingStreamWait::exists()) {
    queue.commands.begin_revocation();
    context_.stream(StreamKind::to_host).revoke_launch(queue.kind, queue.ring);
  }
}

base::Task<> DeviceEngine::run(Step step, Turn turn) {
  step.header.handoff = turn.handoff;
  step.turn = turn.number;
  Queue& queue = queue_for(step);

  base::Semaphore::Permit permit{queue.admitted};
  co_await permit;
  for (base::Nanoseconds pause = first_retry_pause;;
       pause = std::min(2 * pause, longest_retry_pause)) {
    while (!admits(queue.commands, step)) {
      co_await base::until([&] { return admits(queue.commands, step); });
    }
    if (queue.commands.is_stalled() && suits_copy_engine(step)) {
      base::Task<> copying = run_on_copy_engine(context_, step, turn);
      co_await copying;
      break;
    }
    StepOutcome outcome{};
    {
      CommandQueue::Ticket ticket;
      submit(queue, step, ticket);
      if (open_batches_ == 0) {
        queue.commands.flush();
      }
      co_await base::yield();
      co_await base::until([&] {
        outcome = queue.commands.poll(ticket);
        if (outcome == StepOutcome::pending) {
          queue.stream.throw_if_faulted();
          revoke_if_late(queue, step);
        }
        return outcome != StepOutcome::pending;
      });
    }
    if (outcome == StepOutcome::done) {
      break;
    }
    if (outcome == StepOutcome::timed_out) {
      turn.arena->throw_if_writer_failed(turn.number);
      const base::Nanoseconds retry_time = base::now() + pause;
      co_await base::until([&] { return base::now() >= retry_time; });
    }
  }
  if (context_.is_time_sliced()) {
    context_.last_active().note_return();
  }
}

}  // namespace weft::gpu
