#include "mpi/comm/session.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "mpi/comm/hints.hpp"
#include "runtime/engine.hpp"

namespace weft::mpi {

Session::Session(runtime::Engine& engine, const Info& hints, std::shared_ptr<ErrorHandler> handler)
    : error_handler{std::move(handler)},
      engine_{engine},
      memory_kinds_{supported_memory_kinds(engine.gpu_contexts().available(),
                                           hints.find(memory_kinds_key).value_or(""))} {}

Group Session::group_of(std::string_view process_set) {
  const std::string name = base::lower_case(process_set);
  if (name == "mpi://world") {
    return Group::of_job(engine_.job(), shared_from_this());
  }
  if (name == "mpi://self") {
    return Group::of_self(engine_.job(), shared_from_this());
  }
  base::fail(MPI_ERR_ARG, "there is no process set '{}'; there are {} and {}", process_set,
             process_sets[0], process_sets[1]);
}

Info Session::describe(std::string_view process_set) {
  Info description;
  description.set("mpi_size", std::to_string(group_of(process_set).size()));
  return description;
}

// Sessions may be opened and used by any thread, so the engine is always locked for them.
Info Session::info() const {
  Info hints;
  hints.set("thread_level", "MPI_THREAD_MULTIPLE");
  hints.set(memory_kinds_key, memory_kinds_);
  return hints;
}

}  // namespace weft::mpi
