// The objects that a program holds handles to while an engine runs.
#pragma once

#include <mpi.h>

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "api/core/handle_table.hpp"
#include "base/immovable.hpp"
#include "base/ref.hpp"
#include "datatype/op/operator.hpp"
#include "datatype/type.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/comm/group.hpp"
#include "mpi/comm/session.hpp"
#include "mpi/dpm/connect.hpp"
#include "mpi/object/attributes.hpp"
#include "mpi/p2p/freed_requests.hpp"
#include "mpi/p2p/matched_message.hpp"
#include "mpi/p2p/request.hpp"
#include "runtime/engine.hpp"

namespace weft::io {
class File;
class IoModule;
}  // namespace weft::io

namespace weft::rma {
class Window;
}

namespace weft::stream {
class Services;
struct Stream;
}  // namespace weft::stream

namespace weft::api {

// Used under the engine's lock. What a program has not freed is destroyed just before the engine.
struct Objects : base::Immovable {
  explicit Objects(runtime::Engine& running_engine) : engine{running_engine} {}

  runtime::Engine& engine;

  // The world model's, from MPI_Init to MPI_Finalize.
  base::Ref<mpi::Communicator> world;
  base::Ref<mpi::Communicator> self;
  bool self_has_own_handler = false;  // The program has set one.
  std::string memory_kinds;           // The world model's value of mpi_memory_alloc_kinds.
  MPI_Comm parent = MPI_COMM_NULL;    // It goes stale when the program frees it.

  std::shared_ptr<mpi::SendBuffer> send_buffer;  // That of MPI_Buffer_attach.
  mpi::AttributeKeys attribute_keys;
  std::unordered_map<MPI_Datatype, mpi::Attributes> type_attributes;

  // The types of MPI_Type_create_f90_*, by combiner and arguments.
  std::map<std::pair<int, std::vector<int>>, MPI_Datatype> fortran_kinds;
  std::set<MPI_Datatype> retained_types;  // Freed, but still due to be passed to a user's operator.

  std::shared_ptr<io::IoModule> io_module;  // Null until a file function needs it.
  std::shared_ptr<mpi::ErrorHandler> file_error_handler =
      mpi::ErrorHandler::predefined(MPI_ERRORS_RETURN);  // That of MPI_FILE_NULL.
  HandleTable<MPI_File, std::shared_ptr<io::File>> files;

  std::optional<mpi::Ports> ports;  // Empty until a port or a name is used.

  std::shared_ptr<stream::Services> stream_services;  // Null until a stream is made.
  HandleTable<MPIX_Stream, std::shared_ptr<stream::Stream>> streams;

  HandleTable<MPI_Session, std::shared_ptr<mpi::Session>> sessions;
  HandleTable<MPI_Group, std::unique_ptr<mpi::Group>> groups;
  HandleTable<MPI_Comm, base::Ref<mpi::Communicator>> communicators;
  HandleTable<MPI_Datatype, datatype::SharedType> types;
  HandleTable<MPI_Op, std::shared_ptr<datatype::Operator>> operators;
  HandleTable<MPI_Win, std::shared_ptr<rma::Window>> windows;
  HandleTable<MPI_Message, std::unique_ptr<mpi::MatchedMessage>> messages;
  HandleTable<MPI_Request, std::unique_ptr<mpi::Request>> requests;
  MPI_Request finished_send = MPI_REQUEST_NULL;
  mpi::FreedRequests freed_requests{engine};
};

// Null while no engine runs. Only lifetime.cpp changes it.
inline std::atomic<Objects*> running_objects{nullptr};

// For calls that are inside the engine, which is all but those that the table marks otherwise.
inline Objects& objects() {
  return *running_objects.load(std::memory_order_relaxed);
}

inline runtime::Engine& engine() {
  return objects().engine;
}

}  // namespace weft::api
