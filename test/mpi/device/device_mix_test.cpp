// A seeded random mix of messages, collectives, windows, kinds of memory, frees and the program's
// own kernels, with every byte checked.
//
//   TEST_MIX_SEED     chooses the run, with the number of ranks (1)
//   TEST_MIX_SECONDS  runs for this long, and not for a fixed number of steps
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <future>
#include <string>
#include <thread>

#include "base/text.hpp"
#include "mpi/device/device_traffic.hpp"
#include "mpi/device/mix/mix.hpp"

namespace weft::test::mix {
namespace {

constexpr int default_steps = 28;

std::uint64_t number_in(const char* variable, std::uint64_t otherwise) {
  const char* const text = std::getenv(variable);
  if (text == nullptr) {
    return otherwise;
  }
  char* end = nullptr;
  const std::uint64_t number = std::strtoull(text, &end, 10);
  if (end == text || *end != '\0' || *text == '-') {
    FAIL(variable << " is \"" << text << "\", but must be a whole number");
  }
  return number;
}

// Names the step when mpirun ends this rank, as it does after a hang or another rank's crash.
class StepReport : base::Immovable {
 public:
  StepReport() {
    struct sigaction action {};
    action.sa_handler = print_and_pass_on;
    sigaction(SIGTERM, &action, &previous_);
  }

  ~StepReport() { sigaction(SIGTERM, &previous_, nullptr); }

  static void set(const std::string& step) {
    length_ =
        std::snprintf(text_.data(), text_.size(), "rank %d was in %.200s\n", rank(), step.c_str());
  }

 private:
  static void print_and_pass_on(int signal) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text_.data(), length_);
    sigaction(signal, &previous_, nullptr);
    std::raise(signal);
  }

  static inline struct sigaction previous_ {};
  static inline std::array<char, 256> text_{};
  static inline std::atomic<int> length_ = 0;
};

struct StepKind {
  const char* name;
  void (*run)(Mix&, const Load&);
};

constexpr StepKind message_step{"messages", exchange_messages};
constexpr StepKind collective_step{"collectives", run_collectives};
constexpr StepKind window_step{"window", access_window};
constexpr StepKind chain_step{"chain", chain_calls};

enum class Scale { small, reused, burst, large, huge };

Load random_load(Random& random, Scale scale) {
  using base::kibibyte;
  using base::mebibyte;
  switch (scale) {
    case Scale::reused:
      return {1 + random.below(4), 1, mebibyte, 10 + random.below(15)};
    case Scale::burst:
      return {100 + random.below(500), 1, 32 * kibibyte, 1 + random.below(2)};
    case Scale::large:
      return {1 + random.below(5), 32 * kibibyte, 4 * mebibyte, 1 + random.below(3)};
    case Scale::huge:
      return {1, 4 * mebibyte, 40 * mebibyte, 1};
    default:
      return {1 + random.below(30), 1, 128 * kibibyte, 1 + random.below(3)};
  }
}

struct Step {
  StepKind kind;
  Scale scale;
};

// The first steps are every kind at every scale, so that a short run has them all.
Step choose_step(Random& random, int number) {
  using enum Scale;
  constexpr std::array kinds{message_step, collective_step, window_step, chain_step};
  if (const int scale = number / static_cast<int>(kinds.size()); scale <= static_cast<int>(huge)) {
    return {kinds[number % kinds.size()], static_cast<Scale>(scale)};
  }
  return {random.among({message_step, message_step, collective_step, collective_step, window_step,
                        chain_step}),
          random.one_in(24) ? huge : random.among({small, small, small, reused, burst, large})};
}

// Chains spend the most of their time in MPI, and huge steps the least.
Step choose_busy_step(Random& random, int /*number*/) {
  using enum Scale;
  return {random.among(
              {chain_step, chain_step, chain_step, message_step, collective_step, window_step}),
          random.among({small, reused, burst, large})};
}

// Also keeps one step's wildcards from matching the messages of the next.
bool on_any_rank(bool fact) {
  MPI_Allreduce(MPI_IN_PLACE, &fact, 1, MPI_CXX_BOOL, MPI_LOR, MPI_COMM_WORLD);
  return fact;
}

// Runs until a rank has had enough, and returns the number of steps.
int run_mix(Step (*choose)(Random&, int number), const std::function<bool(int steps)>& is_enough) {
  const std::uint64_t seed = number_in("TEST_MIX_SEED", 1);
  const StepReport report;
  Mix mix{seed};
  int step = 0;
  for (; !on_any_rank(is_enough(step)); ++step) {
    const auto [kind, scale] = choose(mix.shared, step);
    const Load load = random_load(mix.shared, scale);
    const std::string name =
        base::format("step {} of TEST_MIX_SEED={}: {}, {} operations of {} to {} bytes", step, seed,
                     kind.name, load.operations, load.least_bytes, load.most_bytes);
    INFO(name);
    StepReport::set(name);
    mix.begin_step();
    kind.run(mix, load);
  }
  INFO("after " << step << " steps of TEST_MIX_SEED=" << seed);
  mix.finish();
  return step;
}

void print_line(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

// Waits for the whole device once for each line in the pipe, and says that it did.
void synchronize_on_request(const std::string& pipe, int device) {
  const OnDevice scope{device};
  std::ifstream requests{pipe};
  for (std::string line; std::getline(requests, line);) {
    print_line(base::format("synchronized {}", static_cast<int>(CUDA(cuCtxSynchronize).attempt())));
  }
}

}  // namespace

TEST_CASE("a random mix of device traffic, frees and kernels leaves every byte right", "[gpu]") {
  using Clock = std::chrono::steady_clock;
  const std::chrono::seconds duration{number_in("TEST_MIX_SECONDS", 0)};
  const Clock::time_point end = Clock::now() + duration;
  const int steps = run_mix(choose_step, [&](int done) {
    return duration.count() == 0 ? done == default_steps : Clock::now() >= end;
  });
  if (rank() == 0) {
    print_line(base::format("{} steps", steps));
  }
}

// device_signals_test.py kills or stops a rank in this case.
TEST_CASE("traffic goes on until a named pipe is closed", "[.][until-closed]") {
  const char* const folder = std::getenv("TEST_MIX_PIPES");
  REQUIRE(folder != nullptr);
  std::packaged_task<void(const std::string&, int)> task{synchronize_on_request};
  std::future<void> closed = task.get_future();
  // Detached, so that a failure does not wait for it.
  std::thread{std::move(task), base::format("{}/{}", folder, rank()), own_device()}.detach();
  run_mix(choose_busy_step, [&](int done) {
    if (done == 1) {
      print_line(base::format("pid {} {}", rank(), getpid()));
    }
    return closed.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
  });
  closed.get();
}

}  // namespace weft::test::mix
