// How values are written in a file: as in memory, in external32, or by a user's functions.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "base/async/engine_lock.hpp"
#include "base/async/task.hpp"
#include "datatype/type.hpp"
#include "mpi/io/file_extents.hpp"

namespace weft::io {

// The buffer argument of a read or a write.
struct UserData {
  Buffer packed;
  const void* origin = nullptr;
  std::shared_ptr<const datatype::Type> type;
};

// The shortest type whose repetition has the signature of `type`. Conversion goes by such units.
const datatype::Type& unit_of(const datatype::Type& type);

// The arguments of MPI_Register_datarep, bound to their state. Either conversion may be null.
struct UserFunctions {
  using Conversion = std::function<int(void* user_buffer, MPI_Datatype type, MPI_Count count,
                                       void* file_buffer, MPI_Offset position)>;

  Conversion read;
  Conversion write;
  std::function<int(MPI_Datatype type, MPI_Aint* extent)> extent;
};

class Datarep {
 public:
  enum class Kind { native, external32, user };

  Datarep(std::string name, Kind kind, base::EngineLock& lock, UserFunctions functions = {})
      : name_{std::move(name)}, kind_{kind}, lock_{lock}, functions_{std::move(functions)} {}

  const std::string& name() const { return name_; }
  bool is_predefined() const { return kind_ != Kind::user; }

  // If not, the file holds the very bytes of memory.
  bool converts(Direction direction) const;

  // These two may call a user's function, and so release the lock. Call them outside any task.
  std::size_t size_in_file(const datatype::Type& type) const;
  datatype::SharedType type_in_file(datatype::Type& type) const;

  // Converts `units` of the data, from `first_unit` on, to or from `stored`, which is host memory.
  base::Task<> convert(Direction direction, const UserData& data, std::size_t first_unit,
                       std::size_t units, Buffer stored) const;

 private:
  const UserFunctions::Conversion& conversion(Direction direction) const {
    return direction == Direction::read ? functions_.read : functions_.write;
  }

  std::size_t ask_for_extent(const datatype::Type& basic) const;

  std::string name_;
  Kind kind_;
  base::EngineLock& lock_;
  UserFunctions functions_;
};

}  // namespace weft::io
