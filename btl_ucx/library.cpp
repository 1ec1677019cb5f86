#include "btl_ucx/library.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "btl_ucx/default_variables.hpp"

namespace weft::btl_ucx {
namespace {

constexpr const char* soname = "libucp.so.0";

// Empty if the build's UCX lay where the loader looks anyway.
constexpr std::string_view build_folder = WEFT_UCX_FOLDER;

void* open_default() {
  void* handle = dlopen(soname, RTLD_NOW | RTLD_NOLOAD);
  if (handle == nullptr && !build_folder.empty()) {
    handle = dlopen(base::format("{}/{}", build_folder, soname).c_str(), RTLD_NOW);
  }
  return handle != nullptr ? handle : dlopen(soname, RTLD_NOW);
}

void* open_library(const std::string& path) {
  // UCX takes for host memory whatever its hooks did not see allocated, unless it keeps no cache.
  // That costs nothing here, since we name the type of every host buffer.
  setenv("UCX_MEMTYPE_CACHE", "n", 0);

  // As it loads, UCX would take SEGV, BUS, FPE, ILL, HUP and the alternate stack. To put the
  // program's handlers back afterwards would be too late for a JVM, whose threads fault all the
  // time.
  DefaultVariables variables;
  variables.add("UCX_HANDLE_ERRORS", "none");
  variables.add("UCX_DEBUG_SIGNO", "0");

  void* handle = path.empty() ? open_default() : dlopen(path.c_str(), RTLD_NOW);
  if (handle == nullptr) {
    base::fail(MPI_ERR_OTHER, "cannot load UCX ({}); install it, or correct WEFT_UCX_LIBRARY",
               dlerror());
  }
  return handle;
}

}  // namespace

Library::Library(const std::string& path) : handle_{open_library(path)} {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  get_version(&major, &minor, &release);
  if (std::pair{major, minor} < std::pair{api_major, api_minor}) {
    base::fail(MPI_ERR_OTHER, "UCX {} is too old; set WEFT_UCX_LIBRARY to one of {}.{} or later",
               get_version_string(), api_major, api_minor);
  }
}

Library::Symbol Library::find(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    base::fail(MPI_ERR_OTHER,
               "the UCX library has no {}; set WEFT_UCX_LIBRARY to a libucp.so.0 of {}.{} or later",
               name, api_major, api_minor);
  }
  return {address};
}

}  // namespace weft::btl_ucx
