#include "io/services.hpp"

#include <new>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::io {
namespace {

constexpr std::size_t slab_bytes = 4 * base::kibibyte;
constexpr std::size_t idle_bytes_kept = 32 * base::mebibyte;

gpu::BlockCache::Source heap() {
  return {
      .allocate = [](std::size_t bytes) { return new (std::nothrow) std::byte[bytes]; },
      .free = [](const std::byte* memory, std::size_t /*bytes*/) { delete[] memory; },
  };
}

}  // namespace

Services::Services(runtime::Engine& engine)
    : engine_{engine},
      counters_{engine.descriptors()},
      blocks_{heap(), slab_bytes, idle_bytes_kept} {
  add("native", Representation::Kind::native);
  add("internal", Representation::Kind::native);
  add("external32", Representation::Kind::external32);
}

const Representation& Services::representation(std::string_view name) const {
  if (const auto exact = representations_.find(name); exact != representations_.end()) {
    return exact->second;
  }
  const auto found = representations_.find(base::lower_case(name));
  if (found == representations_.end() || !found->second.is_predefined()) {
    base::fail(MPI_ERR_UNSUPPORTED_DATAREP,
               R"(the data representation "{}" is not native, internal, external32 or registered)",
               name);
  }
  return found->second;
}

void Services::register_representation(std::string_view name, UserFunctions functions) {
  if (name.empty() || name.size() >= MPI_MAX_DATAREP_STRING) {
    base::fail(MPI_ERR_ARG, "a data representation's name has 1 to {} characters, and not {}",
               MPI_MAX_DATAREP_STRING - 1, name.size());
  }
  if (!add(name, Representation::Kind::user, std::move(functions))) {
    base::fail(MPI_ERR_DUP_DATAREP, R"(the data representation "{}" is already defined)", name);
  }
}

Chores& Services::background() {
  background_.start_worker();
  return background_;
}

Loan Services::borrow(std::size_t bytes) {
  Loan loan{.block = blocks_.take(bytes)};
  if (!loan.block) {
    base::fail(MPI_ERR_NO_MEM, "out of host memory for a file buffer of {} bytes", bytes);
  }
  loan.buffer = {.address = loan.block.get(), .bytes = bytes};
  return loan;
}

bool Services::add(std::string_view name, Representation::Kind kind, UserFunctions functions) {
  Representation added{std::string{name}, kind, engine_.scheduler().lock(), std::move(functions)};
  return representations_.emplace(name, std::move(added)).second;
}

}  // namespace weft::io
