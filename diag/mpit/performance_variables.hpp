// The profile's counters as the performance variables of MPI_T.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/immovable.hpp"
#include "diag/profile/counters.hpp"

namespace weft::mpit {

// Counts, bytes or nanoseconds.
using Readings = std::vector<std::uint64_t>;

enum class Topic { calls, paths, waiting };

struct PerformanceVariable {
  // MPI_DOUBLE, in seconds, for a timer; otherwise MPI_UNSIGNED_LONG_LONG.
  MPI_Datatype datatype() const;

  std::string name;
  std::string description;
  int variable_class;
  Topic topic;
  std::function<Readings()> read;
};

std::span<const PerformanceVariable> performance_variables();

// A value of its own, which starts at zero and follows the counter while it is started.
class PerformanceHandle : base::Immovable {
 public:
  explicit PerformanceHandle(const PerformanceVariable& variable);

  int count() const { return static_cast<int>(value_.size()); }

  void start();
  void stop();
  void reset();

  // Buffers hold count() elements of the variable's datatype.
  void read(void* buffer);
  void read_and_reset(void* buffer);
  void write(const void* buffer);

 private:
  void update_value();

  const PerformanceVariable& variable_;
  Readings seen_;  // The counter, at the last update_value().
  Readings value_;
  std::optional<profile::EnableGuard> started_;
};

}  // namespace weft::mpit
