// A step of collectives, in every form and on several communicators, all under way at once.
#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <numeric>
#include <optional>

#include "mpi/device/device_traffic.hpp"
#include "mpi/device/mix/mix.hpp"

namespace weft::test::mix {
namespace {

enum class Form { blocking, nonblocking, persistent };

constexpr int most_at_once = 12;

struct Blocks {
  explicit Blocks(std::vector<int> block_counts)
      : counts{std::move(block_counts)}, starts(counts.size()) {
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  }

  int total() const { return starts.back() + counts.back(); }

  std::vector<int> counts;
  std::vector<int> starts;
};

// Words of a rank's input. A collective's result is made of these.
struct Piece {
  int rank;
  int start;
  int count;
};

// One collective, which its communicator's ranks choose alike.
class Collective : base::Immovable {
 public:
  Collective(Mix& mix, const Load& load)
      : mix_{mix},
        random_{mix.shared.next()},
        comm_{mix.communicators[random_.between(0, mix.communicators.size() - 1)]},
        count_{std::max(static_cast<int>(load.random_bytes(random_) / word_bytes), 1)} {
    constexpr std::array kinds{
        &Collective::bcast,          &Collective::reduce,  &Collective::allreduce,
        &Collective::allreduce,      &Collective::scan,    &Collective::exscan,
        &Collective::reduce_scatter, &Collective::gather,  &Collective::scatter,
        &Collective::allgather,      &Collective::alltoall};
    (this->*kinds[random_.between(0, kinds.size() - 1)])();
  }

  void write_data() {
    const std::uint64_t seed = mix_.shared.next();
    input_.expect(pattern(seed_of(seed, own_), input_.size));
    mix_.write(input_);
    Words result(output_.size / word_bytes);
    auto next = result.begin();
    for (const Piece& piece : pieces_) {
      const std::vector<std::byte> bytes =
          pattern(seed_of(seed, piece.rank), (piece.start + piece.count) * word_bytes);
      const Words words = words_of(base::Bytes{bytes}.subspan(piece.start * word_bytes));
      if (is_sum_) {
        add_multiple(result, words);
      } else {
        next = std::copy(words.begin(), words.end(), next);
      }
    }
    output_.expect(bytes_of(result));
  }

  void start(MPI_Request& request) const { start_(request); }

  // The standard does not say what the rest of an input holds after a reduce-scatter in place.
  void restore_undefined() {
    if (undefined_) {
      mix_.write(*undefined_);
    }
  }

 private:
  void bind(auto blocking, auto nonblocking, auto init, auto... arguments) {
    const Form form = random_.among({Form::blocking, Form::nonblocking, Form::persistent});
    start_ = [=, comm = comm_](MPI_Request& request) {
      if (form == Form::blocking) {
        blocking(arguments..., comm);
      } else if (form == Form::nonblocking) {
        nonblocking(arguments..., comm, &request);
      } else {
        if (request == MPI_REQUEST_NULL) {
          init(arguments..., comm, MPI_INFO_NULL, &request);
        }
        MPI_Start(&request);
      }
    };
  }

  // In place, the input lies `input_start` words into the output.
  void take_buffers(int input_count, int output_count, int input_start = 0) {
    const std::size_t input_bytes = input_count * word_bytes;
    const std::size_t output_bytes = output_count * word_bytes;
    if (in_place_) {
      const Slice both = mix_.buffers.take(std::max(input_bytes, output_bytes), word_bytes);
      input_ = both.part(input_start * word_bytes, input_bytes);
      output_ = both.part(0, output_bytes);
    } else {
      input_ = mix_.buffers.take(input_bytes, word_bytes);
      output_ = mix_.buffers.take(output_bytes, word_bytes);
    }
  }

  const void* source() const { return in_place_ ? MPI_IN_PLACE : input_.data(); }
  bool is_root() const { return own_ == root_; }

  // A block for each rank, which are about `count_` words together. Uneven ones may be empty.
  std::vector<int> random_counts() {
    const int mean = std::max(count_ / ranks_, 1);
    std::vector<int> counts(ranks_, mean);
    if (is_uneven_) {
      std::generate(counts.begin(), counts.end(),
                    [&] { return random_.one_in(8) ? 0 : random_.below(2 * mean); });
    }
    return counts;
  }

  void expect_sum(int ranks, int start, int count) {
    is_sum_ = true;
    for (int rank = 0; rank < ranks; ++rank) {
      pieces_.push_back({rank, start, count});
    }
  }

  // Each rank has `count_` words, and this one gets the sum over the first `ranks`, if any.
  void prepare_reduction(int ranks) {
    take_buffers(count_, ranks > 0 ? count_ : 0);
    expect_sum(ranks, 0, count_);
  }

  void prepare_gather(bool receives) {
    take_buffers(blocks_.counts[own_], receives ? blocks_.total() : 0, blocks_.starts[own_]);
    for (int rank = 0; receives && rank < ranks_; ++rank) {
      pieces_.push_back({rank, 0, blocks_.counts[rank]});
    }
  }

  void bcast() {
    in_place_ = true;
    take_buffers(is_root() ? count_ : 0, count_);
    pieces_ = {{root_, 0, count_}};
    bind(MPI_Bcast, MPI_Ibcast, MPI_Bcast_init, output_.data(), count_, MPI_UINT32_T, root_);
  }

  void reduce() {
    in_place_ = in_place_ && is_root();
    prepare_reduction(is_root() ? ranks_ : 0);
    bind(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, source(), output_.data(), count_, MPI_UINT32_T,
         MPI_SUM, root_);
  }

  void allreduce() {
    prepare_reduction(ranks_);
    bind(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, source(), output_.data(), count_,
         MPI_UINT32_T, MPI_SUM);
  }

  void scan() {
    prepare_reduction(own_ + 1);
    bind(MPI_Scan, MPI_Iscan, MPI_Scan_init, source(), output_.data(), count_, MPI_UINT32_T,
         MPI_SUM);
  }

  void exscan() {
    prepare_reduction(own_);
    bind(MPI_Exscan, MPI_Iexscan, MPI_Exscan_init, source(), output_.data(), count_, MPI_UINT32_T,
         MPI_SUM);
  }

  void reduce_scatter() {
    const int count = blocks_.counts[own_];
    take_buffers(blocks_.total(), count);
    expect_sum(ranks_, blocks_.starts[own_], count);
    if (in_place_) {
      undefined_ = input_.part(output_.size, input_.size - output_.size);
    }
    if (is_uneven_) {
      bind(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init, source(),
           output_.data(), blocks_.counts.data(), MPI_UINT32_T, MPI_SUM);
    } else {
      bind(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init,
           source(), output_.data(), count, MPI_UINT32_T, MPI_SUM);
    }
  }

  void gather() {
    in_place_ = in_place_ && is_root();
    prepare_gather(is_root());
    const int count = blocks_.counts[own_];
    if (is_uneven_) {
      bind(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init, source(), count, MPI_UINT32_T,
           output_.data(), blocks_.counts.data(), blocks_.starts.data(), MPI_UINT32_T, root_);
    } else {
      bind(MPI_Gather, MPI_Igather, MPI_Gather_init, source(), count, MPI_UINT32_T, output_.data(),
           count, MPI_UINT32_T, root_);
    }
  }

  void allgather() {
    prepare_gather(true);
    const int count = blocks_.counts[own_];
    if (is_uneven_) {
      bind(MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, source(), count, MPI_UINT32_T,
           output_.data(), blocks_.counts.data(), blocks_.starts.data(), MPI_UINT32_T);
    } else {
      bind(MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, source(), count, MPI_UINT32_T,
           output_.data(), count, MPI_UINT32_T);
    }
  }

  void scatter() {
    in_place_ = in_place_ && is_root();
    const int count = blocks_.counts[own_];
    take_buffers(is_root() ? blocks_.total() : 0, in_place_ ? 0 : count);
    if (!in_place_) {
      pieces_ = {{root_, blocks_.starts[own_], count}};
    }
    void* const result = in_place_ ? MPI_IN_PLACE : output_.data();
    if (is_uneven_) {
      bind(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init, input_.data(), blocks_.counts.data(),
           blocks_.starts.data(), MPI_UINT32_T, result, count, MPI_UINT32_T, root_);
    } else {
      bind(MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, input_.data(), count, MPI_UINT32_T, result,
           count, MPI_UINT32_T, root_);
    }
  }

  // Two ranks send each other as much, which MPI_IN_PLACE requires.
  void alltoall() {
    const auto blocks_of = [first = blocks_.counts](int rank) {
      std::vector<int> counts = first;
      std::rotate(counts.begin(), counts.begin() + rank, counts.end());
      return Blocks{counts};
    };
    blocks_ = blocks_of(own_);
    take_buffers(blocks_.total(), blocks_.total());
    for (int rank = 0; rank < ranks_; ++rank) {
      pieces_.push_back({rank, blocks_of(rank).starts[own_], blocks_.counts[rank]});
    }
    const int* const counts = blocks_.counts.data();
    const int* const starts = blocks_.starts.data();
    if (is_uneven_) {
      bind(MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init, source(), counts, starts,
           MPI_UINT32_T, output_.data(), counts, starts, MPI_UINT32_T);
    } else {
      bind(MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init, source(), counts[0], MPI_UINT32_T,
           output_.data(), counts[0], MPI_UINT32_T);
    }
  }

  Mix& mix_;
  Random random_;
  MPI_Comm comm_;
  int count_;
  int ranks_ = size(comm_);
  int own_ = rank(comm_);
  int root_ = random_.below(ranks_);
  bool in_place_ = random_.one_in(3);
  bool is_uneven_ = random_.one_in(2);
  Blocks blocks_{random_counts()};
  Slice input_;
  Slice output_;
  std::optional<Slice> undefined_;
  // The output is the sum of the pieces, or else holds one after another.
  std::vector<Piece> pieces_;
  bool is_sum_ = false;
  std::function<void(MPI_Request&)> start_;
};

}  // namespace

// The communicators overlap, but all ranks start their collectives in the same order.
void run_collectives(Mix& mix, const Load& load) {
  std::deque<Collective> collectives;
  std::vector<MPI_Request> requests(std::min(load.operations, most_at_once), MPI_REQUEST_NULL);
  while (collectives.size() < requests.size()) {
    collectives.emplace_back(mix, load);
  }
  for (int round = 0; round < load.rounds; ++round) {
    CAPTURE(round);
    for (Collective& collective : collectives) {
      collective.write_data();
    }
    for (std::size_t index = 0; index < requests.size(); ++index) {
      collectives[index].start(requests[index]);
      mix.use_cuda();
    }
    mix.complete(requests);
    for (Collective& collective : collectives) {
      collective.restore_undefined();
    }
    mix.buffers.check();
  }
  free_persistent(requests);
}

}  // namespace weft::test::mix
