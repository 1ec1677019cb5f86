#include "mpi/io/io_module.hpp"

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

IoModule::IoModule(runtime::Engine& engine)
    : engine_{engine},
      counters_{engine.descriptors()},
      blocks_{heap(), slab_bytes, idle_bytes_kept} {
  add("native", Datarep::Kind::native);
  add("internal", Datarep::Kind::native);
  add("external32", Datarep::Kind::external32);
}

const Datarep& IoModule::datarep(std::string_view name) const {
  if (const auto exact = datareps_.find(name); exact != datareps_.end()) {
    return exact->second;
  }
  const auto found = datareps_.find(base::lower_case(name));
  if (found == datareps_.end() || !found->second.is_predefined()) {
    base::fail(MPI_ERR_UNSUPPORTED_DATAREP,
               R"(the data representation "{}" is not native, internal, external32 or registered)",
               name);
  }
  return found->second;
}

void IoModule::register_datarep(std::string_view name, UserFunctions functions) {
  if (name.empty() || name.size() >= MPI_MAX_DATAREP_STRING) {
    base::fail(MPI_ERR_ARG, "a data representation's name has 1 to {} characters, and not {}",
               MPI_MAX_DATAREP_STRING - 1, name.size());
  }
  if (!add(name, Datarep::Kind::user, std::move(functions))) {
    base::fail(MPI_ERR_DUP_DATAREP, R"(the data representation "{}" is already defined)", name);
  }
}

WorkQueue& IoModule::background() {
  background_.start_thread("weft-io");
  return background_;
}

PooledBuffer IoModule::acquire_buffer(std::size_t bytes) {
  PooledBuffer pooled{.block = blocks_.take(bytes)};
  if (!pooled.block) {
    base::fail(MPI_ERR_NO_MEM, "out of host memory for a file buffer of {} bytes", bytes);
  }
  pooled.buffer = {.address = pooled.block.get(), .bytes = bytes};
  return pooled;
}

bool IoModule::add(std::string_view name, Datarep::Kind kind, UserFunctions functions) {
  Datarep added{std::string{name}, kind, engine_.scheduler().lock(), std::move(functions)};
  return datareps_.emplace(name, std::move(added)).second;
}

}  // namespace weft::io
