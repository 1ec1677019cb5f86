// The floating-point mode of a thread: its rounding, its flushing of subnormals and its traps.
#pragma once

#include <cfenv>
#include <cstdint>

#include "base/immovable.hpp"

namespace weft::datatype {

// The CPU's control registers, which unlike fegetenv take a few cycles to read. The default mode is
// IEEE 754's, in which a GPU computes too. Each `asm` clobbers memory, so that arithmetic between a
// load and a store stays on its side of a change.
struct FloatingPointMode {
#if defined(__x86_64__)
  static constexpr std::uint32_t exception_flags = 0x3f;

  std::uint32_t sse = 0x1f80;
  std::uint16_t x87 = 0x37f;

  static FloatingPointMode current() {
    FloatingPointMode mode;
    asm volatile("stmxcsr %0; fnstcw %1" : "=m"(mode.sse), "=m"(mode.x87) : : "memory");
    mode.sse &= ~exception_flags;
    return mode;
  }

  // The x87 unit would trap later on an exception that was raised while it was masked.
  void install() const {
    std::uint32_t present = 0;
    asm volatile("stmxcsr %0" : "=m"(present) : : "memory");
    const std::uint32_t wanted = sse | (present & exception_flags);
    asm volatile("ldmxcsr %0" : : "m"(wanted) : "memory");
    if (x87 != current().x87) {
      if ((x87 & exception_flags) != exception_flags) {
        asm volatile("fnclex" : : : "memory");
      }
      asm volatile("fldcw %0" : : "m"(x87) : "memory");
    }
  }
#elif defined(__aarch64__)
  std::uint64_t control = 0;

  static FloatingPointMode current() {
    FloatingPointMode mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode.control) : : "memory");
    return mode;
  }

  void install() const { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }
#else
  int rounding = FE_TONEAREST;

  static FloatingPointMode current() { return {std::fegetround()}; }
  void install() const { std::fesetround(rounding); }
#endif

  bool operator==(const FloatingPointMode&) const = default;
};

// Gives this thread a mode until it is destroyed.
class FloatingPointGuard : base::Immovable {
 public:
  explicit FloatingPointGuard(FloatingPointMode mode) : differs_{mode != previous_} {
    if (differs_) [[unlikely]] {
      mode.install();
    }
  }

  ~FloatingPointGuard() {
    if (differs_) [[unlikely]] {
      previous_.install();
    }
  }

 private:
  FloatingPointMode previous_ = FloatingPointMode::current();
  bool differs_;
};

}  // namespace weft::datatype
