// An MPI session: one user of the engine, with its own error handler and send buffer.
#pragma once

#include <mpi.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "base/immovable.hpp"
#include "mpi/comm/group.hpp"
#include "mpi/object/error_handler.hpp"
#include "mpi/object/info.hpp"

namespace weft::runtime {
class Engine;
}

namespace weft::mpi {

class SendBuffer;

// Its handle and the groups that derive from it share it.
class Session : public std::enable_shared_from_this<Session>, base::Immovable {
 public:
  static constexpr std::array<std::string_view, 2> process_sets{"mpi://WORLD", "mpi://SELF"};

  Session(runtime::Engine& engine, const Info& hints, std::shared_ptr<ErrorHandler> handler);

  // Both throw MPI_ERR_ARG for a name that is not one of process_sets.
  Group group_of(std::string_view process_set);
  Info describe(std::string_view process_set);

  // The hints in force.
  Info info() const;

  // The value of mpi_memory_alloc_kinds, for the session and its communicators.
  const std::string& memory_kinds() const { return memory_kinds_; }

  MPI_Session handle = MPI_SESSION_NULL;
  std::shared_ptr<ErrorHandler> error_handler;
  std::shared_ptr<SendBuffer> send_buffer;  // Null unless one is attached to this session.

 private:
  runtime::Engine& engine_;
  std::string memory_kinds_;
};

}  // namespace weft::mpi
