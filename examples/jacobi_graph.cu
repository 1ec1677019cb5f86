// The Jacobi solver with each step as one CUDA graph: its kernels, halo exchange and allreduce. The
// host launches all the steps, and only then waits.
//   nvcc -ccbin mpicxx jacobi_graph.cu -o jacobi_graph && mpirun -n 4 ./jacobi_graph [EDGE [STEPS]]
#include <cuda_runtime.h>
#include <mpi.h>

#include <array>
#include <cstdio>
#include <string>
#include <vector>

#include "jacobi.hpp"
#include "place.hpp"

namespace example {
namespace {

// Test runners take this for a skip.
constexpr int exit_without_gpu = 77;

// A CUDA stream, and a communicator whose enqueued calls go on it.
class StreamComm {
 public:
  StreamComm(MPI_Comm parent, std::size_t largest_message) {
    require(cudaStreamCreateWithFlags(&cuda, cudaStreamNonBlocking));
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", &cuda, sizeof cuda);
    // Optional. Within a node, the GPUs then hand each other the messages with no host in between.
    MPI_Info_set(info, "weft_direct_limit", std::to_string(largest_message).c_str());
    MPIX_Stream_create(info, &stream_);
    MPI_Info_free(&info);
    MPIX_Stream_comm_create(parent, stream_, &comm);
  }

  StreamComm(const StreamComm&) = delete;
  StreamComm& operator=(const StreamComm&) = delete;

  ~StreamComm() {
    MPI_Comm_free(&comm);
    MPIX_Stream_free(&stream_);
    require(cudaStreamDestroy(cuda));
  }

  cudaStream_t cuda = nullptr;
  MPI_Comm comm = MPI_COMM_NULL;

 private:
  MPIX_Stream stream_ = MPIX_STREAM_NULL;
};

void enqueue_halo_exchange(float* grid, int width, const Slab& slab, MPI_Comm comm) {
  float* const first_row = grid + width;
  float* const last_row = grid + std::ptrdiff_t{slab.rows} * width;
  std::array<MPI_Request, 4> requests{};
  MPIX_Irecv_enqueue(first_row - width, width, MPI_FLOAT, slab.above, 0, comm, &requests[0]);
  MPIX_Irecv_enqueue(last_row + width, width, MPI_FLOAT, slab.below, 0, comm, &requests[1]);
  MPIX_Isend_enqueue(first_row, width, MPI_FLOAT, slab.above, 0, comm, &requests[2]);
  MPIX_Isend_enqueue(last_row, width, MPI_FLOAT, slab.below, 0, comm, &requests[3]);
  MPIX_Waitall_enqueue(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
}

cudaGraphExec_t capture_step(const Relax& relax, const Slab& slab, const StreamComm& on) {
  require(cudaStreamBeginCapture(on.cuda, cudaStreamCaptureModeGlobal));
  launch(on.cuda, 1, Clear{relax.largest_change});
  launch(on.cuda, slab.rows * relax.edge, relax);
  enqueue_halo_exchange(relax.new_grid, static_cast<int>(relax.edge) + 2, slab, on.comm);
  MPIX_Allreduce_enqueue(MPI_IN_PLACE, relax.largest_change, 1, MPI_FLOAT, MPI_MAX, on.comm);
  cudaGraph_t graph = nullptr;
  require(cudaStreamEndCapture(on.cuda, &graph));

  cudaGraphExec_t step = nullptr;
  require(cudaGraphInstantiate(&step, graph));
  require(cudaGraphDestroy(graph));
  return step;
}

Solution solve(const Problem& problem, const Place& place, MPI_Comm comm) {
  const Slab slab = slab_of(problem, comm);
  const std::size_t edge = problem.edge;
  const std::size_t width = problem.width();
  const std::vector<float> initial = initial_grid(problem, slab);
  const std::array grids{place.upload(initial), place.upload(initial)};
  const Place::Array change = place.upload({0});
  require(cudaDeviceSynchronize());

  // The two grids swap roles at each step, and a graph's addresses are fixed.
  const StreamComm stream{comm, width * sizeof(float)};
  const std::array steps{
      capture_step({grids[0].get(), grids[1].get(), change.get(), edge}, slab, stream),
      capture_step({grids[1].get(), grids[0].get(), change.get(), edge}, slab, stream)};

  MPI_Barrier(comm);
  const double start = MPI_Wtime();
  for (int step = 0; step < problem.steps; ++step) {
    require(cudaGraphLaunch(steps[step % 2], stream.cuda));
  }
  require(cudaStreamSynchronize(stream.cuda));
  const double seconds = MPI_Wtime() - start;

  for (cudaGraphExec_t step : steps) {
    require(cudaGraphExecDestroy(step));
  }
  return {slab, place.download(grids[problem.steps % 2].get() + width, slab.rows * width),
          place.download(change.get(), 1).front(), seconds};
}

int run_on_gpu(int argc, char** argv) {
  const Place place;
  if (!place.on_gpu()) {
    std::fprintf(stderr, "jacobi_graph needs a GPU for every rank\n");
    return exit_without_gpu;
  }
  return run(argc, argv, place, solve);
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int exit_code = example::run_on_gpu(argc, argv);
  MPI_Finalize();
  return exit_code;
}
