// A machine that misbehaves, for a process into which this is preloaded.
//
//   DAMAGE_COPY_OF=N   the first copy of exactly N bytes has one bit flipped
//   STACK_OF_COPY=N    the first copy of exactly N bytes prints its callers
//   CLOCK_AHEAD=S      the monotonic clock is S seconds ahead
#define _GNU_SOURCE
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static size_t size_to_damage;
static size_t size_to_show;
static long seconds_ahead;

static long number_in(const char* variable) {
  const char* text = getenv(variable);
  return text == NULL ? 0 : strtol(text, NULL, 10);
}

__attribute__((constructor)) static void read_faults(void) {
  size_to_damage = number_in("DAMAGE_COPY_OF");
  size_to_show = number_in("STACK_OF_COPY");
  seconds_ahead = number_in("CLOCK_AHEAD");
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* memcpy(void* to, const void* from, size_t bytes) {
  memmove(to, from, bytes);
  if (bytes != 0 && bytes == size_to_damage) {
    size_to_damage = 0;
    ((unsigned char*)to)[bytes / 2] ^= 0x10;
  }
  if (bytes != 0 && bytes == size_to_show) {
    size_to_show = 0;
    enum { most_callers = 64 };
    void* callers[most_callers];
    backtrace_symbols_fd(callers, backtrace(callers, most_callers), STDOUT_FILENO);
  }
  return to;
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  const long result = syscall(SYS_clock_gettime, clock, time);
  if (result == 0 && clock == CLOCK_MONOTONIC) {
    time->tv_sec += seconds_ahead;
  }
  return (int)result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
