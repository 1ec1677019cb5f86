// An MPI program that fails if starting or ending MPI touches its signal handlers. It is not a
// Catch2 program, because Catch2 has handlers of its own.
#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace {

using Handler = void (*)(int);

constexpr std::array signal_numbers{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGHUP};

volatile std::sig_atomic_t seen_early = 0;
volatile std::sig_atomic_t seen_late = 0;

void early_handler(int number) {
  seen_early = number;
}

void late_handler(int number) {
  seen_late = number;
}

void require(bool condition, const char* what) {
  if (!condition) {
    std::fprintf(stderr, "expected %s\n", what);
    std::_Exit(EXIT_FAILURE);
  }
}

void install(Handler handler) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK;
  for (const int number : signal_numbers) {
    sigaction(number, &action, nullptr);
  }
}

void require_handler(Handler handler, const volatile std::sig_atomic_t& seen) {
  for (const int number : signal_numbers) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    require(action.sa_handler == handler, "the program's handler");
    std::raise(number);
    require(seen == number, "the handler to run");
  }
}

// It runs after the destructors of libraries, where UCX puts back the handlers that it replaced.
ssize_t check_at_last_flush(void* /*cookie*/, const char* /*bytes*/, std::size_t size) {
  require_handler(late_handler, seen_late);
  return static_cast<ssize_t>(size);
}

}  // namespace

int main() {
  static std::array<char, 1 << 18> stack;
  const stack_t own_stack{.ss_sp = stack.data(), .ss_size = stack.size()};
  sigaltstack(&own_stack, nullptr);
  install(early_handler);

  MPI_Init(nullptr, nullptr);
  MPI_Barrier(MPI_COMM_WORLD);
  require(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD) != nullptr, "UCX to be loaded");
  require_handler(early_handler, seen_early);
  stack_t present_stack{};
  sigaltstack(nullptr, &present_stack);
  require(present_stack.ss_sp == own_stack.ss_sp, "the program's alternate stack");
  require(std::getenv("UCX_HANDLE_ERRORS") == nullptr, "no variable left for children");

  install(late_handler);
  MPI_Finalize();
  require_handler(late_handler, seen_late);
  std::fputc('.', fopencookie(nullptr, "w", {.write = check_at_last_flush}));
}
