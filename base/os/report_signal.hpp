// How mpirun, or a user, asks a rank for the hang report.
#pragma once

#include <chrono>
#include <csignal>

#include "base/cpu.hpp"

namespace weft::base {

// The signal does nothing by default, so it harms no wrapper script, and no rank before MPI_Init.
inline constexpr int report_signal = SIGURG;

// Sent to the thread of this name, the signal works even if the program has its own handler.
inline constexpr const char* watchdog_thread_name = "weft-watch";

// The thread has this name instead while it makes a report, so that mpirun can wait for that.
inline constexpr const char* reporting_thread_name = "weft-report";

// How long a report waits for the ranks to say what they are doing, and then for their stacks. A
// large program's symbols take seconds to read.
inline constexpr Nanoseconds time_for_rank_states = second;
inline constexpr Nanoseconds time_for_stacks = 5 * second;
inline constexpr Nanoseconds time_for_report = time_for_rank_states + time_for_stacks;

// The clock of WEFT_HANG_REPORT_AT, on which hosts agree.
inline double seconds_since_1970() {
  return std::chrono::duration<double>{std::chrono::system_clock::now().time_since_epoch()}.count();
}

}  // namespace weft::base
