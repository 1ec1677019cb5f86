// Runs this rank's role in a scenario through the MPI functions.
#pragma once

#include <mpi.h>

#include <array>
#include <string>

#include "coll/scenario.hpp"

namespace weft::test {

enum class Form { blocking, nonblocking, persistent, large_count };

inline constexpr std::array all_forms{Form::blocking, Form::nonblocking, Form::persistent,
                                      Form::large_count};

class CollectiveRunner {
 public:
  // The scenario's ranks are those of `members`.
  CollectiveRunner(const Scenario& scenario, MPI_Comm comm, MPI_Comm members = MPI_COMM_WORLD);

  Role& role() { return role_; }
  const Role& role() const { return role_; }

  // Returns the request, if the form has one. By then the arrays that were passed have been
  // overwritten, and the datatypes and the operator freed.
  MPI_Request call(Form form);

  // Calls and completes it, twice if it is persistent, and returns the role's mismatch.
  std::string run(Form form);

 private:
  Role role_;
  MPI_Comm comm_;
};

}  // namespace weft::test
