// Settings as the control variables of MPI_T. A variable's index is its row in the settings' table.
#pragma once

#include <mpi.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/config/settings.hpp"

namespace weft::mpit {

// MPI_INT for a switch or a choice, MPI_UNSIGNED_LONG_LONG for a size, MPI_DOUBLE for a time and
// MPI_CHAR for other text.
MPI_Datatype datatype_of(const base::Setting& setting);

// What the values 0, 1 and so on of an MPI_INT mean. Empty for the other types.
std::vector<std::string_view> items_of(const base::Setting& setting);

// Buffers hold count() elements of the setting's datatype, and need no alignment.
class ControlHandle {
 public:
  explicit ControlHandle(const base::Setting& setting);

  int count() const { return count_; }
  void read(void* buffer) const;

  // Throws MPI_T_ERR_CVAR_SET_NOT_NOW while MPI runs, and for a value that the setting refuses.
  void write(const void* buffer) const;

 private:
  std::string text_in(const void* buffer) const;

  const base::Setting& setting_;
  int count_ = 1;
};

}  // namespace weft::mpit
