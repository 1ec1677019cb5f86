// Ends a process that aborts, even if no memory and no thread can be had.
#pragma once

namespace weft::boot {

// Keeps back the memory that PMIx needs to tell the launcher of an abort.
void reserve_memory_for_abort();

// Releases that memory. From now on the process also ends with `code` if it crashes, or if it is
// still there after a few seconds.
void begin_abort(int code) noexcept;

[[noreturn]] void finish_abort(int code) noexcept;

}  // namespace weft::boot
