// A shared library that is loaded at run time, so that Weft also runs where it is missing.
#pragma once

#include <dlfcn.h>

namespace weft::base {

// The library is never unloaded: the program may be using it too. dlerror() explains a failure.
class DynamicLibrary {
 public:
  // Converts to any pointer to a function.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  explicit DynamicLibrary(const char* name, int flags = RTLD_NOW) : handle_{dlopen(name, flags)} {}

  bool is_loaded() const { return handle_ != nullptr; }

  // Null if the library is not loaded or lacks the symbol.
  Symbol find(const char* name) const { return {is_loaded() ? dlsym(handle_, name) : nullptr}; }

 private:
  void* handle_;
};

}  // namespace weft::base
