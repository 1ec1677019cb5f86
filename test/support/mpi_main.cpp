// The main() of test programs that run as several ranks.
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#include "support/mpi.hpp"

#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
using Listener = Catch::EventListenerBase;
#else
using Listener = Catch::TestEventListenerBase;
#endif

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace weft::test {
namespace {

MpiProgram current_program;
int world_rank = 0;
int cases_run = 0;

// Leaves at once, since unwinding could wait for other ranks. mpirun then ends those.
[[noreturn]] void end_job(const std::string& report, const char* verdict = "FAILED") {
  std::fprintf(stderr, "rank %d %s: %s\n", world_rank, verdict, report.c_str());
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

std::string place_of(const Catch::AssertionResult& result) {
  return base::format("{}:{}", result.getSourceInfo().file, result.getSourceInfo().line);
}

class RankListener final : public Listener {
 public:
  using Listener::Listener;

  // The outermost section is the test case.
  void sectionStarting(const Catch::SectionInfo& section) override {
    sections_.push_back(section.name);
  }

  void sectionEnded(const Catch::SectionStats& /*stats*/) override { sections_.pop_back(); }

  // It returns bool in Catch2 2 and nothing in Catch2 3.
  using Verdict =
      decltype(std::declval<Listener&>().assertionEnded(std::declval<Catch::AssertionStats>()));

  Verdict assertionEnded(const Catch::AssertionStats& stats) override {
    if (std::string{stats.assertionResult.getMessage()}.starts_with("SIGTERM")) {
      // Another rank has failed, or the time is up. Where this one stood helps to explain a hang.
      end_job(place_of(stats.assertionResult), "was stopped after");
    }
    if (!stats.assertionResult.isOk()) {
      end_job(describe(stats));
    }
    return Verdict(true);
  }

  // Keeps one case's wildcard receives from matching the next one's messages.
  void testCaseEnded(const Catch::TestCaseStats& /*stats*/) override {
    ++cases_run;
    MPI_Barrier(MPI_COMM_WORLD);
  }

 private:
  std::string describe(const Catch::AssertionStats& stats) const {
    const Catch::AssertionResult& result = stats.assertionResult;
    std::string report = place_of(result);
    for (const std::string& section : sections_) {
      report += "\n  in: " + section;
    }
    if (result.hasExpression()) {
      report += "\n  " + result.getExpressionInMacro();
      report += "\n  which is: " + result.getExpandedExpression();
    }
    for (const Catch::MessageInfo& info : stats.infoMessages) {
      report += "\n  " + info.message;
    }
    return report;
  }

  std::vector<std::string> sections_;
};

void call(void (*hook)()) {
  if (hook != nullptr) {
    hook();
  }
}

void start_mpi() {
  call(current_program.before_init);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, current_program.thread_level, &provided);
  world_rank = rank();
  if (provided < current_program.thread_level) {
    end_job("MPI_Init_thread gave a lower thread level than the test needs");
  }
}

void run_cases(std::vector<std::string> words) {
  select_only_if("[needs_2_ranks]", [] { return size() >= 2; });
  select_only_if("[needs_3_ranks]", [] { return size() >= 3; });
  select_only_if("[needs_4_ranks]", [] { return size() >= 4; });
  words.insert(words.end(), {"--order", "decl"});
  if (world_rank != 0) {
    words.insert(words.end(), {"--out", "/dev/null"});
  }
  std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) {
    arguments.push_back(word.data());
  }
  if (run_test_cases(static_cast<int>(arguments.size()), arguments.data()) != 0 || cases_run == 0) {
    end_job("the command line selects no test case");
  }
}

void run_program(std::vector<std::string> words) {
  if (std::erase(words, "--thread-multiple") != 0) {
    current_program.thread_level = MPI_THREAD_MULTIPLE;
  }
  start_mpi();
  run_cases(std::move(words));
  call(current_program.before_finalize);
  MPI_Finalize();
  call(current_program.after_finalize);
}

}  // namespace

CATCH_REGISTER_LISTENER(RankListener)

bool configure(const MpiProgram& program) noexcept {
  current_program = program;
  return true;
}

}  // namespace weft::test

int main(int argc, char** argv) {
  try {
    weft::test::run_program({argv, argv + argc});
  } catch (const std::exception& error) {
    weft::test::end_job(error.what());
  }
}
