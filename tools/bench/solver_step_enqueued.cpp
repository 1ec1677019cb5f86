// The solver's step with every call enqueued on the stream of its kernel, so that the host runs
// ahead. Only Weft has all that this needs.
#include <mpi.h>

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "benchmark.hpp"
#include "solver.hpp"

namespace weft::bench {

#ifdef WEFT_MPI_H
namespace {

class EnqueuedSolver {
 public:
  EnqueuedSolver(const Job& job, bool direct, bool as_graph) : solver_{job}, as_graph_{as_graph} {
    void* const handle = cuda_stream_->handle();
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", &handle, sizeof handle);
    if (direct) {
      MPI_Info_set(info, "weft_direct_limit", std::to_string(bytes_of(Solver::halo)).c_str());
    }
    MPIX_Stream_create(info, &stream_);
    MPI_Info_free(&info);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, stream_, &comm_);
  }

  EnqueuedSolver(const EnqueuedSolver&) = delete;
  EnqueuedSolver& operator=(const EnqueuedSolver&) = delete;

  ~EnqueuedSolver() {
    MPI_Comm_free(&comm_);
    MPIX_Stream_free(&stream_);
  }

  // From now on a step writes the field with this seed.
  void use(std::uint32_t seed) {
    const auto enqueue = [this, seed] {
      cuda_stream_->fill(solver_.field(), seed);
      solver_.communicate(comm_, MPIX_Irecv_enqueue, MPIX_Isend_enqueue, MPIX_Waitall_enqueue,
                          MPIX_Allreduce_enqueue);
    };
    step_ = as_graph_ ? cuda_stream_->capture(enqueue) : enqueue;
  }

  void step() const { step_(); }
  void finish() const { cuda_stream_->synchronize(); }

 private:
  Solver solver_;
  bool as_graph_;
  std::unique_ptr<Stream> cuda_stream_ = make_stream();
  MPIX_Stream stream_ = MPIX_STREAM_NULL;
  MPI_Comm comm_ = MPI_COMM_NULL;
  std::function<void()> step_;
};

Case enqueued_step(const Job& job, const char* variant, bool direct, bool as_graph) {
  const auto solver = std::make_shared<EnqueuedSolver>(job, direct, as_graph);
  Case step = Solver{job}.case_without_round();
  step.variant = variant;
  step.inputs.clear();  // Only the stream writes the field, so a transfer that is early fails.
  step.prepare = [solver] { solver->use(timing_seed); };
  step.round = [solver] { solver->step(); };
  step.finish_batch = [solver] { solver->finish(); };
  step.around_check = [solver] {
    solver->finish();
    solver->use(checking_seed);
  };
  return step;
}

std::vector<Case> enqueued_steps(const Job& job) {
  return {enqueued_step(job, "direct", true, false), enqueued_step(job, "direct-graph", true, true),
          enqueued_step(job, "relayed", false, false),
          enqueued_step(job, "relayed-graph", false, true)};
}

constexpr std::array enqueued_benchmarks{
    Benchmark{.name = "step_enqueue",
              .description = "step, with MPIX_*_enqueue calls and no synchronisation",
              .cases = enqueued_steps,
              .by_default = false,
              .needs_device_buffers = true},
};

}  // namespace

std::span<const Benchmark> stream_benchmarks() {
  return enqueued_benchmarks;
}
#else
std::span<const Benchmark> stream_benchmarks() {
  return {};
}
#endif

}  // namespace weft::bench
