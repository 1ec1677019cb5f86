#include "boot/leak_checker.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstddef>
#include <mutex>

namespace weft::boot {
namespace {

using AllocationHook = void(const void*, std::size_t);
using ReleaseHook = void(const void*);

std::atomic<int> ignoring_scopes{0};
void (*ignore_object)(const void*) = nullptr;

// Null if the program has no sanitizer.
template <class Function>
Function* sanitizer_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

void on_allocation(const void* block, std::size_t /*bytes*/) {
  if (ignoring_scopes.load(std::memory_order_relaxed) != 0) {
    ignore_object(block);
  }
}

// Hooks cannot be removed, so they are installed once.
void install_hooks() {
  ignore_object = sanitizer_function<void(const void*)>("__lsan_ignore_object");
  auto* const install = sanitizer_function<int(AllocationHook*, ReleaseHook*)>(
      "__sanitizer_install_malloc_and_free_hooks");
  if (ignore_object != nullptr && install != nullptr) {
    install(on_allocation, [](const void* /*block*/) {});
  }
}

}  // namespace

LeaksIgnored::LeaksIgnored() {
  static std::once_flag installed;
  std::call_once(installed, install_hooks);
  ++ignoring_scopes;
}

LeaksIgnored::~LeaksIgnored() {
  --ignoring_scopes;
}

void ignore_leaks_of_this_thread() {
  if (auto* const disable = sanitizer_function<void()>("__lsan_disable")) {
    disable();
  }
}

}  // namespace weft::boot
