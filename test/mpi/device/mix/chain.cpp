// A step of calls with nothing between them, not even a check, so that one call's work may still be
// on the GPU when the next begins. Each reads one of two buffers and writes the other.
#include <algorithm>
#include <array>
#include <utility>

#include "mpi/device/device_traffic.hpp"
#include "mpi/device/mix/mix.hpp"

namespace weft::test::mix {
namespace {

// A sum over an even number of ranks loses low bits, so a much longer chain would end in zeros.
constexpr int most_links = 24;

// Larger results would take long to model.
constexpr std::size_t most_chain_bytes = 4 * base::mebibyte;

// For each rank, how many times its buffer holds the first data of each rank.
using Factors = std::vector<Words>;

// Each makes a call, and returns the factors of its result.
Factors sendrecv_link(const Slice& from, const Slice& to, Factors factors) {
  shift(from.data(), to.data(), from.size);
  std::rotate(factors.begin(), factors.end() - 1, factors.end());
  return factors;
}

Factors isend_link(const Slice& from, const Slice& to, Factors factors) {
  std::array<MPI_Request, 2> requests{};
  MPI_Isend(from.data(), count_of(from.size), MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD,
            &requests[0]);
  MPI_Irecv(to.data(), count_of(to.size), MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  std::rotate(factors.begin(), factors.begin() + 1, factors.end());
  return factors;
}

Factors prefix_sums(Factors factors) {
  for (std::size_t rank = 1; rank < factors.size(); ++rank) {
    add_multiple(factors[rank], factors[rank - 1]);
  }
  return factors;
}

Factors scan_link(const Slice& from, const Slice& to, Factors factors) {
  MPI_Scan(from.data(), to.data(), count_of(from.size / word_bytes), MPI_UINT32_T, MPI_SUM,
           MPI_COMM_WORLD);
  return prefix_sums(std::move(factors));
}

Factors allreduce_link(const Slice& from, const Slice& to, Factors factors) {
  MPI_Allreduce(from.data(), to.data(), count_of(from.size / word_bytes), MPI_UINT32_T, MPI_SUM,
                MPI_COMM_WORLD);
  factors = prefix_sums(std::move(factors));
  std::fill(factors.begin(), factors.end() - 1, factors.back());
  return factors;
}

void expect_combination(const Slice& slice, const Words& factors, std::uint64_t seed) {
  Words sums(slice.size / word_bytes);
  for (int sender = 0; sender < size(); ++sender) {
    add_multiple(sums, words_of(pattern(seed_of(seed, sender), slice.size)), factors[sender]);
  }
  slice.expect(bytes_of(sums));
}

void run_chain(Mix& mix, Slice from, Slice to, int links) {
  const std::uint64_t seed = mix.shared.next();
  from.expect(pattern(seed_of(seed, rank()), from.size));
  mix.write(from);
  Factors latest(size(), Words(size()));
  for (int sender = 0; sender < size(); ++sender) {
    latest[sender][sender] = 1;
  }
  Factors before;
  for (int link = 0; link < links; ++link) {
    const auto call = mix.shared.among({sendrecv_link, isend_link, scan_link, allreduce_link});
    before = std::exchange(latest, call(from, to, latest));
    std::swap(from, to);
  }
  mix.use_cuda();
  expect_combination(from, latest[rank()], seed);
  expect_combination(to, before[rank()], seed);
}

}  // namespace

void chain_calls(Mix& mix, const Load& load) {
  const std::size_t bytes =
      base::round_up(std::min(load.random_bytes(mix.shared), most_chain_bytes), word_bytes);
  const Slice first = mix.buffers.take(bytes, word_bytes);
  const Slice second = mix.buffers.take(bytes, word_bytes);
  for (int round = 0; round < load.rounds; ++round) {
    CAPTURE(round);
    run_chain(mix, first, second, std::min(2 * load.operations, most_links));
    mix.buffers.check();
  }
}

}  // namespace weft::test::mix
