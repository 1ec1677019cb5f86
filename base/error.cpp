#include "base/error.hpp"

#include <cerrno>
#include <new>
#include <system_error>

namespace weft::base {
namespace {

// Made while there is memory, since a copy needs none. Exit handlers may still copy it.
const Error* const out_of_memory = new Error{MPI_ERR_NO_MEM, "out of host memory"};

}  // namespace

void fail_with_errno(std::string_view action) {
  const int number = errno;
  fail(number == ENOMEM ? MPI_ERR_NO_MEM : MPI_ERR_OTHER, "cannot {}: {}", action,
       std::generic_category().message(number));
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return *out_of_memory;
  } catch (const std::length_error&) {
    return Error{MPI_ERR_NO_MEM, "the call needs more host memory than can be addressed"};
  } catch (const std::exception& error) {
    return Error{MPI_ERR_INTERN, error.what()};
  } catch (...) {
    return Error{MPI_ERR_UNKNOWN, "a callback threw an exception"};
  }
}

}  // namespace weft::base
