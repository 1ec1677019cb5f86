#include "mpi/io/cufile_path.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/os/dynamic_library.hpp"
#include "base/os/shared_segment.hpp"
#include "base/slow_path.hpp"
#include "gpu/allocation.hpp"
#include "gpu/context.hpp"

namespace weft::io {
namespace {

// Direct access waits for the storage device at each run, where the page cache would not.
constexpr std::size_t shortest_cufile_run = base::mebibyte;

// Without this kernel module cuFile stages through the host too, and takes a second to start.
bool has_storage_driver() {
  static const bool loaded = access("/proc/driver/nvidia-fs", F_OK) == 0;
  return loaded;
}

void check_result(const char* call, cufile::Result result) {
  if (result.error != cufile::success && result.error != cufile::driver_already_open) {
    const bool lacks_udev =
        result.error == cufile::handle_not_registered && access("/run/udev/data", F_OK) != 0;
    base::fail(MPI_ERR_IO, "{} failed with error {}{}", call, result.error,
               lacks_udev ? ", as it does in a container without /run/udev" : "");
  }
}

base::DynamicLibrary::Symbol find_in_cufile(const char* name) {
  const base::DynamicLibrary::Symbol symbol = base::DynamicLibrary{"libcufile.so.0"}.find(name);
  if (symbol.address == nullptr) {
    base::fail(MPI_ERR_IO, "{}", dlerror());
  }
  return symbol;
}

// Neither the library nor its driver is ever closed: the program may be using them too.
struct CuFileLibrary {
  CuFileLibrary() { check_result("cuFileDriverOpen", open()); }

  static const CuFileLibrary& load() {
    static const CuFileLibrary library;
    return library;
  }

  cufile::DriverOpen* open = find_in_cufile("cuFileDriverOpen");
  cufile::HandleRegister* add = find_in_cufile("cuFileHandleRegister");
  cufile::HandleDeregister* drop = find_in_cufile("cuFileHandleDeregister");
  cufile::Move* read = find_in_cufile("cuFileRead");
  cufile::Move* write = find_in_cufile("cuFileWrite");
};

}  // namespace

CuFilePath::CuFilePath(PosixFile& file, const base::Settings& settings)
    : file_{file},
      shortest_run_{settings.io_cufile == "always" ? base::page_bytes() : shortest_cufile_run},
      usable_{settings.io_cufile == "always" ||
              (settings.io_cufile == "auto" && has_storage_driver())} {}

CuFilePath::~CuFilePath() {
  if (handle_ != nullptr) {
    CuFileLibrary::load().drop(handle_);
  }
}

bool CuFilePath::suits(const FileTransfer& transfer) const {
  const datatype::Buffer& data = transfer.data;
  return usable_ && data.contiguous() && data.bytes / transfer.extents.runs() >= shortest_run_ &&
         gpu::in_one_allocation(data.device->driver(), data.span());
}

Range CuFilePath::whole_pages(Range run) {
  const auto page = static_cast<Offset>(base::page_bytes());
  const Offset end = run.end - run.end % page;
  if (end <= run.first) {
    return {};
  }
  return {run.first + (end - run.first) % page, end};
}

std::size_t CuFilePath::move(Direction direction, Offset offset, const Buffer& data) {
  std::size_t bytes = data.bytes;
  if (direction == Direction::write) {
    file_.note_change();
  } else {
    // Where a read meets the end of the file, cuFile spoils the rest of the buffer.
    const Range readable = whole_pages({offset, std::max(offset, file_.size())});
    bytes = std::min(bytes, readable.bytes());
  }
  if (bytes == 0) {
    return 0;
  }
  const gpu::ContextGuard context_guard{*data.device};
  const CuFileLibrary& library = CuFileLibrary::load();
  cufile::Move* const function = direction == Direction::read ? library.read : library.write;
  const ssize_t moved = function(handle(), data.address, bytes, offset, 0);
  if (moved == -1) {
    base::fail_with_errno("move data with cuFile");
  }
  if (moved < 0 || std::cmp_greater(moved, bytes)) {
    base::fail(MPI_ERR_IO, "moving {} bytes with cuFile returned {}", bytes, moved);
  }
  return static_cast<std::size_t>(moved);
}

void CuFilePath::give_up(const base::Error& cause) {
  usable_ = false;
  base::announce(base::SlowPath::no_cufile,
                 R"(device data for "{}" goes through host memory and not cuFile: {})",
                 file_.path(), cause.what());
}

cufile::Handle CuFilePath::handle() {
  const std::scoped_lock guard{registering_};
  if (handle_ == nullptr) {
    descriptor_ = file_.reopen_direct();
    cufile::Description description{.descriptor = descriptor_.number()};
    cufile::Handle registered = nullptr;
    check_result("cuFileHandleRegister", CuFileLibrary::load().add(&registered, &description));
    handle_ = registered;
  }
  return handle_;
}

}  // namespace weft::io
