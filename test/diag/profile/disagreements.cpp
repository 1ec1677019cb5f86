#include "diag/profile/disagreements.hpp"

#include <mpi.h>

#include <array>
#include <cstdio>

namespace weft::test {
namespace {

void keep_left(void* /*left*/, void* /*right*/, int* /*count*/, MPI_Datatype* /*type*/) {}

class MismatchedCalls {
 public:
  MismatchedCalls() {
    MPI_Comm_rank(world_, &rank_);
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN);
  }

  void about_calls() {
    report("call", odd() ? MPI_Barrier(world_) : MPI_Bcast(out(), 1, MPI_INT, 0, world_));
    report("form", odd() ? wait(MPI_Ibarrier(world_, &request_)) : MPI_Barrier(world_));
    report("twins", odd() ? MPI_Bcast_c(out(), 1, MPI_INT, 0, world_)
                          : MPI_Bcast(out(), sizeof(int), MPI_BYTE, 0, world_));
  }

  void about_arguments() {
    report("root", MPI_Bcast(out(), 1, MPI_INT, odd() ? 1 : 0, world_));
    report("size", MPI_Allreduce(in(), out(), odd() ? 0 : 2, MPI_INT, MPI_SUM, world_));
    report("operator", MPI_Reduce(in(), out(), 1, MPI_INT, odd() ? MPI_MAX : MPI_SUM, 0, world_));
    MPI_Op own = MPI_OP_NULL;
    MPI_Op_create(keep_left, odd() ? 0 : 1, &own);
    report("commuting", MPI_Scan(in(), out(), 1, MPI_INT, own, world_));
    MPI_Op_free(&own);
  }

  void in_other_forms() {
    report("nonblocking", wait(MPI_Ibcast(out(), 1, MPI_INT, odd() ? 1 : 0, world_, &request_)));
    MPI_Allreduce_init(in(), out(), 1, MPI_INT, odd() ? MPI_MIN : MPI_SUM, world_, MPI_INFO_NULL,
                       &request_);
    report("persistent", wait(MPI_Start(&request_)));
    report("restarted", wait(MPI_Start(&request_)));
    MPI_Request_free(&request_);
  }

  void about_blocks() {
    report("gather", MPI_Gather(in(), odd() ? 1 : 2, MPI_INT, out(), 2, MPI_INT, 1, world_));
    report("scatter", MPI_Scatter(in(), 2, MPI_INT, out(), odd() ? 1 : 2, MPI_INT, 1, world_));
    const std::array ones{1, 1, 1, 1};
    const std::array uneven{1, 1, 2, 0};
    const std::array places{0, 2, 4, 6};
    const int* counts = odd() ? uneven.data() : ones.data();
    report("alltoallv", MPI_Alltoallv(in(), counts, places.data(), MPI_INT, out(), ones.data(),
                                      places.data(), MPI_INT, world_));
    report("reduce_scatter", MPI_Reduce_scatter(in(), out(), counts, MPI_INT, MPI_SUM, world_));
  }

  void among_neighbors() {
    const int length = 4;
    const int periodic = 0;
    MPI_Comm line = MPI_COMM_NULL;
    MPI_Cart_create(world_, 1, &length, &periodic, 0, &line);
    MPI_Comm_set_name(line, "the line");
    report("neighbors",
           MPI_Neighbor_allgather(in(), odd() ? 2 : 1, MPI_INT, out(), 1, MPI_INT, line));
    MPI_Comm_free(&line);
  }

  // Ranks 0 and 1 face ranks 2 and 3.
  void between_groups() {
    MPI_Comm side = MPI_COMM_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Comm_split(world_, rank_ / 2, 0, &side);
    MPI_Intercomm_create(side, 0, world_, rank_ < 2 ? 2 : 0, 0, &inter);
    MPI_Comm_set_name(inter, "the bridge");
    const std::array split_roots{int{MPI_ROOT}, int{MPI_PROC_NULL}, 0, 1};
    report("inter_root", MPI_Bcast(out(), 1, MPI_INT, split_roots.at(rank_), inter));
    report("no_root", MPI_Bcast(out(), 1, MPI_INT, rank_ < 2 ? MPI_PROC_NULL : 1, inter));
    MPI_Comm_free(&inter);
    MPI_Comm_free(&side);
  }

  void matching_call() {
    report("afterwards", MPI_Allreduce(in(), out(), 1, MPI_INT, MPI_SUM, world_));
  }

 private:
  bool odd() const { return rank_ == 3; }
  const int* in() const { return input_.data(); }
  int* out() { return output_.data(); }

  int wait(int started) {
    return started == MPI_SUCCESS ? MPI_Wait(&request_, MPI_STATUS_IGNORE) : started;
  }

  void report(const char* name, int code) const {
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    const char* verdict = code == MPI_ERR_NOT_SAME ? "refused" : "other";
    std::printf("%s %d %s: %s\n", name, rank_, code == MPI_SUCCESS ? "done" : verdict, text.data());
  }

  MPI_Comm world_ = MPI_COMM_WORLD;
  int rank_ = 0;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::array<int, 16> input_{};
  std::array<int, 16> output_{};
};

}  // namespace

void disagree_in_every_way() {
  MismatchedCalls mismatched_calls;
  mismatched_calls.about_calls();
  mismatched_calls.about_arguments();
  mismatched_calls.in_other_forms();
  mismatched_calls.about_blocks();
  mismatched_calls.among_neighbors();
  mismatched_calls.between_groups();
  mismatched_calls.matching_call();
}

}  // namespace weft::test
