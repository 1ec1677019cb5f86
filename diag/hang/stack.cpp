#include "diag/hang/stack.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "base/text.hpp"

// clang-tidy does not find the headers that come with g++.
#if defined(WEFT_HAS_LIBBACKTRACE) && __has_include(<backtrace.h>)
#include <backtrace.h>
#define WEFT_READS_SYMBOLS
#endif

namespace weft::hang {
namespace {

// A template's full name can fill a screen.
constexpr std::size_t longest_function_name = 120;

// Whatever is not known is empty.
struct Frame {
  std::string function;
  std::string line;  // "solver.c:42"
};

std::string readable(const char* symbol) {
  if (symbol == nullptr) {
    return "";
  }
  // A C function called `f` would be taken for the type float.
  const bool is_mangled = std::string_view{symbol}.starts_with("_Z");
  const std::unique_ptr<char, decltype(&std::free)> name{
      is_mangled ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr, std::free};
  return std::string{name ? name.get() : symbol}.substr(0, longest_function_name);
}

std::string last_part_of(const char* path) {
  return std::filesystem::path{path}.filename();
}

#ifdef WEFT_READS_SYMBOLS

void ignore_missing_symbols(void* /*frames*/, const char* /*message*/, int /*error*/) {}

int add_frame(void* frames, std::uintptr_t /*address*/, const char* file, int line,
              const char* function) {
  static_cast<std::vector<Frame>*>(frames)->push_back(
      {readable(function), file ? base::format("{}:{}", last_part_of(file), line) : ""});
  return 0;
}

void name_frame(void* frame, std::uintptr_t /*address*/, const char* symbol,
                std::uintptr_t /*start*/, std::uintptr_t /*size*/) {
  if (symbol != nullptr) {
    static_cast<Frame*>(frame)->function = readable(symbol);
  }
}

// Inlined calls come first, and the function that holds the address last.
std::vector<Frame> frames_at(std::uintptr_t address) {
  static backtrace_state* const state =
      backtrace_create_state(nullptr, 0, ignore_missing_symbols, nullptr);
  std::vector<Frame> frames;
  if (state != nullptr) {
    backtrace_pcinfo(state, address, add_frame, ignore_missing_symbols, &frames);
    Frame& outermost = frames.empty() ? frames.emplace_back() : frames.back();
    backtrace_syminfo(state, address, name_frame, ignore_missing_symbols, &outermost);
  }
  return frames.empty() ? std::vector<Frame>(1) : frames;
}

#else

// Only exported functions have a name.
std::vector<Frame> frames_at(std::uintptr_t address) {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(address), &found);
  return {{.function = readable(found.dli_sname)}};
}

#endif

const link_map* module_at(const void* address) {
  Dl_info found{};
  void* module = nullptr;
  return dladdr1(address, &found, &module, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(module)
                                                                 : nullptr;
}

// "solver+0x1a2b", as addr2line takes it. Ranks agree on this, wherever their files are loaded.
std::string place_of(std::uintptr_t address) {
  const link_map* module = module_at(reinterpret_cast<void*>(address));
  if (module == nullptr) {
    return base::format("{:#x}", address);
  }
  const char* file = *module->l_name != '\0' ? module->l_name : program_invocation_name;
  return base::format("{}+{:#x}", last_part_of(file), address - module->l_addr);
}

}  // namespace

Stack Stack::of_this_thread() {
  Stack stack;
  stack.end_ = backtrace(stack.addresses_.data(), static_cast<int>(stack.addresses_.size()));
  return stack;
}

[[gnu::noinline]] Stack Stack::of_interrupted_thread() {
  // This function, the handler, and the return from it.
  constexpr int own_frames = 3;
  Stack stack;
  stack.end_ = backtrace(stack.addresses_.data(), static_cast<int>(stack.addresses_.size()));
  stack.first_ = own_frames;
  return stack;
}

std::string Stack::to_text() const {
  // Our own calls differ from moment to moment, and would keep equal stacks from looking equal.
  const link_map* own_module = module_at(reinterpret_cast<void*>(&place_of));
  int index = first_;
  while (index < end_ && module_at(addresses_[index]) == own_module) {
    ++index;
  }
  std::string text;
  for (; index < end_; ++index) {
    // The address is that of the return, which may be on the next line.
    const std::uintptr_t call = reinterpret_cast<std::uintptr_t>(addresses_[index]) - 1;
    for (const Frame& frame : frames_at(call)) {
      text += base::format("{} at {}\n", frame.function.empty() ? "?" : frame.function,
                           frame.line.empty() ? place_of(call) : frame.line);
      if (frame.function == "main") {
        return text;
      }
    }
  }
  return text;
}

}  // namespace weft::hang
