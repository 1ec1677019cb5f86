#include "mpi/topology/dims_create.hpp"

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "base/error.hpp"

namespace weft::mpi {
namespace {

constexpr int largest_int = std::numeric_limits<int>::max();

// An int has fewer prime factors than this, so any further factors are ones.
constexpr int most_factors = std::numeric_limits<int>::digits;

// Stops growing once it is above every int.
std::int64_t power(std::int64_t base, int exponent) {
  std::int64_t result = 1;
  for (int step = 0; step < exponent && result <= largest_int; ++step) {
    result *= base;
  }
  return result;
}

std::vector<int> divisors_of(int number) {
  std::vector<int> divisors;
  for (int small = 1; small <= number / small; ++small) {
    if (number % small == 0) {
      divisors.push_back(small);
      divisors.push_back(number / small);
    }
  }
  std::sort(divisors.begin(), divisors.end());
  divisors.erase(std::unique(divisors.begin(), divisors.end()), divisors.end());
  return divisors;
}

// Branch and bound over the lists of factors that do not increase. They come up in lexicographic
// order, so of two with the same spread the one with the smaller large factors wins.
class Search {
 public:
  Search(int product, int count) : divisors_{divisors_of(product)}, count_{count} {
    extend(product);
  }

  const std::vector<int>& best() const { return best_; }

 private:
  void extend(int rest) {
    const int places = count_ - static_cast<int>(factors_.size());
    if (places == 0) {
      best_ = factors_;
      return;
    }
    const int ceiling = factors_.empty() ? rest : std::min(rest, factors_.back());
    for (const int factor : divisors_) {
      if (factor > ceiling) {
        break;
      }
      if (rest % factor != 0 || power(factor, places) < rest) {
        continue;
      }
      factors_.push_back(factor);
      if (can_improve(rest / factor, places - 1)) {
        extend(rest / factor);
      }
      factors_.pop_back();
    }
  }

  // Whether the smallest factor can still end up close enough to the largest.
  bool can_improve(int rest, int places) const {
    if (best_.empty()) {
      return true;
    }
    const int floor = factors_.front() - (best_.front() - best_.back()) + 1;
    return factors_.back() >= floor && power(floor, places) <= rest;
  }

  std::vector<int> divisors_;
  int count_;
  std::vector<int> factors_;
  std::vector<int> best_;
};

// What is left of `ranks` for the extents that are zero.
int share_of_free_extents(int ranks, std::span<const int> extents) {
  int rest = ranks;
  for (const int extent : extents) {
    if (extent < 0) {
      base::fail(MPI_ERR_DIMS, "a dimension is {}; it must be positive, or 0 to be chosen", extent);
    }
    if (extent > 0 && rest % extent != 0) {
      base::fail(MPI_ERR_DIMS, "the product of the given dimensions does not divide {} ranks",
                 ranks);
    }
    rest /= std::max(extent, 1);
  }
  return rest;
}

}  // namespace

void dims_create(int ranks, std::span<int> extents) {
  if (ranks <= 0) {
    base::fail(MPI_ERR_ARG, "a grid needs a positive number of ranks, not {}", ranks);
  }
  const int rest = share_of_free_extents(ranks, extents);
  const auto free_extents = static_cast<int>(std::count(extents.begin(), extents.end(), 0));
  if (free_extents == 0 && rest != 1) {
    base::fail(MPI_ERR_DIMS, "the given dimensions make {} ranks, not {}", ranks / rest, ranks);
  }
  const Search search{rest, std::min(free_extents, most_factors)};
  auto next = search.best().begin();
  for (int& extent : extents) {
    if (extent == 0) {
      extent = next == search.best().end() ? 1 : *next++;
    }
  }
}

}  // namespace weft::mpi
