// An MPI program that hangs, crashes or delays on request. Each argument is a step, such as
// "recv=1,7", and "2:step" is a step for rank 2 alone. With "threads" first, it asks for
// MPI_THREAD_MULTIPLE, and with "session" first it also opens a session.
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "support/memory.hpp"

namespace weft::test {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;
using Numbers = std::vector<int>;
using Steps = std::map<std::string, std::function<void(const Numbers&)>>;

constexpr int most_bytes = 4 << 20;
constexpr int cuda_error_unknown = 999;

MPI_Comm comm = MPI_COMM_WORLD;
MPI_Win window = MPI_WIN_NULL;
std::vector<MPI_Request> requests;
std::vector<std::thread> helpers;
Memory* memory = nullptr;
Milliseconds operator_time{0};

void* buffer() {
  return memory->data();
}

void repeat_for(Milliseconds time, const std::function<void()>& action) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) {
    action();
  }
}

void later(int milliseconds, const std::function<void()>& action) {
  helpers.emplace_back([=] {
    std::this_thread::sleep_for(Milliseconds{milliseconds});
    action();
  });
}

void poll_until(const std::function<bool()>& condition) {
  while (!condition()) {
    usleep(1000);
  }
}

void probe_once() {
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
}

void reduce_with_slow_operator(int milliseconds) {
  operator_time = Milliseconds{milliseconds};
  MPI_Op slow = MPI_OP_NULL;
  MPI_Op_create([](void*, void*, int*, MPI_Datatype*) { repeat_for(operator_time, probe_once); }, 1,
                &slow);
  const int operand = 0;
  MPI_Reduce(&operand, buffer(), 1, MPI_INT, slow, 0, comm);
}

// Every rank goes through the same sizes and peers, and so meets each peer for the first time.
void make_traffic(int rounds) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  for (int round = 0; round < rounds; ++round) {
    const int distance = round % size;
    MPI_Sendrecv_replace(buffer(), 4 << (round % 19), MPI_BYTE, (rank + distance) % size, 0,
                         (rank + size - distance) % size, 0, comm, MPI_STATUS_IGNORE);
    if (round % 5 == 4) {
      MPI_Comm copy = MPI_COMM_NULL;
      MPI_Comm_dup(comm, &copy);
      MPI_Allreduce(MPI_IN_PLACE, buffer(), 1 << (round % 13), MPI_INT, MPI_MAX, copy);
      MPI_Comm_free(&copy);
    }
  }
}

// A peer and a tag come first, and then the bytes.
Steps message_steps() {
  return {
      {"send", [](auto& n) { MPI_Send(buffer(), n[2], MPI_BYTE, n[0], n[1], comm); }},
      {"ssend", [](auto& n) { MPI_Ssend(buffer(), n[2], MPI_BYTE, n[0], n[1], comm); }},
      {"bsend",
       [](auto& n) {
         MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
         MPI_Bsend(buffer(), n[2], MPI_BYTE, n[0], n[1], comm);
       }},
      {"recv",
       [](auto& n) {
         MPI_Recv(buffer(), most_bytes, MPI_BYTE, n[0], n[1], comm, MPI_STATUS_IGNORE);
       }},
      {"probe", [](auto&) { MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE); }},
      {"irecv",
       [](auto& n) {
         MPI_Irecv(nullptr, 0, MPI_BYTE, n[0], n[1], comm, &requests.emplace_back());
       }},
      {"traffic", [](auto& n) { make_traffic(n.empty() ? INT_MAX : n[0]); }},
  };
}

Steps request_steps() {
  const auto count = [] { return static_cast<int>(requests.size()); };
  return {
      {"waitall", [=](auto&) { MPI_Waitall(count(), requests.data(), MPI_STATUSES_IGNORE); }},
      {"waitany",
       [=](auto&) {
         int index = 0;
         MPI_Waitany(count(), requests.data(), &index, MPI_STATUS_IGNORE);
       }},
      {"test-for",
       [=](auto& n) {
         int done = 0;
         repeat_for(Milliseconds{n[0]},
                    [&] { MPI_Testall(count(), requests.data(), &done, MPI_STATUSES_IGNORE); });
       }},
      {"grequest-for",
       [](auto& n) {
         MPI_Grequest_start(nullptr, nullptr, nullptr, nullptr, &requests.emplace_back());
         later(n[0], [request = requests.back()] { MPI_Grequest_complete(request); });
       }},
      {"thread-sends-on-input",
       [](const Numbers& n) {
         later(0, [n] {
           std::getchar();
           MPI_Send(nullptr, 0, MPI_BYTE, n[0], n[1], comm);
         });
       }},
      {"thread-sends-after",
       [](const Numbers& n) {
         later(n[0], [n] { MPI_Send(nullptr, 0, MPI_BYTE, n[1], n[2], comm); });
       }},
  };
}

Steps collective_steps() {
  return {
      {"barrier", [](auto&) { MPI_Barrier(comm); }},
      {"ibarrier", [](auto&) { MPI_Ibarrier(comm, &requests.emplace_back()); }},
      {"bcast", [](auto& n) { MPI_Bcast(buffer(), 1, MPI_INT, n[0], comm); }},
      {"scatter",
       [](auto& n) {
         int own = 0;
         MPI_Scatter(buffer(), 1, MPI_INT, &own, 1, MPI_INT, n[0], comm);
       }},
      {"slow-reduce", [](auto& n) { reduce_with_slow_operator(n[0]); }},
      {"reverse",
       [](auto&) {
         int rank = 0;
         MPI_Comm_rank(comm, &rank);
         MPI_Comm_split(comm, 0, -rank, &comm);
       }},
      {"name", [](auto&) { MPI_Comm_set_name(comm, "halo\n{}"); }},
      {"world", [](auto&) { comm = MPI_COMM_WORLD; }},
  };
}

Steps window_steps() {
  return {
      {"window",
       [](auto&) {
         void* start = nullptr;
         MPI_Win_allocate(8, 1, MPI_INFO_NULL, comm, &start, &window);
       }},
      {"lock", [](auto& n) { MPI_Win_lock(MPI_LOCK_EXCLUSIVE, n[0], 0, window); }},
      {"unlock", [](auto& n) { MPI_Win_unlock(n[0], window); }},
      {"free-window", [](auto&) { MPI_Win_free(&window); }},
  };
}

// The mock driver has no long kernels, but can hold back all that is queued behind one.
void keep_gpu_busy(int milliseconds) {
  if (fake_cuda::Control* fake = fake_driver()) {
    fake->pause_streams(true);
    later(milliseconds, [fake] { fake->pause_streams(false); });
  } else {
    repeat_for(Milliseconds{milliseconds}, [] { memory->clear(); });
  }
}

// A copy's end is signalled by a write, or by the kernel that makes it.
constexpr std::array ending_calls{"cuLaunchKernel", "cuStreamWriteValue32_v2"};

std::size_t queued_endings() {
  std::size_t count = 0;
  for (const char* const function : ending_calls) {
    count += fake_driver()->calls(function);
  }
  return count;
}

void fault_once_a_copy_is_queued() {
  fake_driver()->pause_streams(true);
  helpers.emplace_back([before = queued_endings()] {
    poll_until([before] { return queued_endings() != before; });
    fake_driver()->inject_sticky_fault(0);
  });
}

Steps device_steps() {
  return {
      {"device",
       [](auto&) {
         static Memory on_device{MemoryKind::pool, most_bytes};
         memory = &on_device;
       }},
      {"kernel-for", [](auto& n) { keep_gpu_busy(n[0]); }},
      {"fail-ending",
       [](auto& n) {
         for (const char* const function : ending_calls) {
           fake_driver()->fail_call(function, n[0], cuda_error_unknown);
         }
       }},
      {"fault-in-copy", [](auto&) { fault_once_a_copy_is_queued(); }},
  };
}

// The reports' call stacks must show this function.
[[gnu::noinline]] void compute(int milliseconds) {
  repeat_for(Milliseconds{milliseconds}, [] { usleep(1000); });
}

Steps process_steps() {
  return {
      {"compute", [](auto& n) { compute(n[0]); }},
      {"sleep", [](auto&) { sleep(600); }},
      {"raise", [](auto& n) { std::raise(n[0]); }},
      {"handle", [](auto& n) { std::signal(n[0], [](int) { std::_Exit(99); }); }},
      {"exit", [](auto& n) { std::exit(n[0]); }},
      {"abort", [](auto& n) { MPI_Abort(comm, n[0]); }},
      {"pid",
       [](auto&) {
         int rank = 0;
         MPI_Comm_rank(MPI_COMM_WORLD, &rank);
         std::printf("%d %d\n", rank, getpid());
       }},
      {"await-go-file", [](auto&) { poll_until([] { return access("go", F_OK) == 0; }); }},
      {"read-line", [](auto&) { std::getchar(); }},
  };
}

void perform(const std::string& step) {
  Steps steps = message_steps();
  for (Steps more :
       {request_steps(), collective_steps(), window_steps(), device_steps(), process_steps()}) {
    steps.merge(more);
  }
  std::istringstream text{step};
  std::string name;
  getline(text, name, '=');
  Numbers numbers;
  for (int number = 0; text >> number; text.ignore()) {
    numbers.push_back(number);
  }
  steps.at(name)(numbers);
}

void act(const std::vector<std::string>& steps) {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr,
                  steps.at(0) == "threads" ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED, &level);
  MPI_Session session = MPI_SESSION_NULL;
  if (steps.at(0) == "session") {
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  }
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  Memory on_host{MemoryKind::host, most_bytes};
  memory = &on_host;
  const std::string own_prefix = std::to_string(rank) + ":";
  for (const std::string& step : steps) {
    if (step.starts_with(own_prefix)) {
      perform(step.substr(own_prefix.size()));
    } else if (step.find(':') == std::string::npos && step != "threads" && step != "session") {
      perform(step);
    }
  }
  for (std::thread& helper : helpers) {
    helper.join();
  }
  MPI_Finalize();
  if (session != MPI_SESSION_NULL) {
    MPI_Session_finalize(&session);
  }
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  weft::test::act({argv + 1, argv + argc});
}
