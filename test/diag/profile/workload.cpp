// An MPI program whose calls the profiling tests know. Each argument is a step that all ranks take.
// With "session" first, it uses no MPI_Init, and each "session" starts MPI anew.
#include <mpi.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "diag/profile/disagreements.hpp"
#include "support/memory.hpp"

namespace weft::test {
namespace {

constexpr int message_tag = 7;
constexpr useconds_t lateness = 300'000;

void limit_files_to(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &limit);
}

void barrier_and_disconnect(MPI_Comm intercomm) {
  MPI_Barrier(intercomm);
  MPI_Comm_disconnect(&intercomm);
}

void spawn_child(const std::string& program) {
  std::string step = "meet_parent";
  std::array<char*, 2> arguments{step.data(), nullptr};
  MPI_Comm child = MPI_COMM_NULL;
  MPI_Comm_spawn(program.c_str(), arguments.data(), 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child,
                 MPI_ERRCODES_IGNORE);
  barrier_and_disconnect(child);
}

void connect_to_parent() {
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_get_parent(&parent);
  barrier_and_disconnect(parent);
}

class Workload {
 public:
  explicit Workload(bool with_world) {
    if (with_world) {
      int provided = 0;
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
      use(MPI_COMM_WORLD);
    }
  }

  void end() {
    if (comm_ == MPI_COMM_WORLD) {
      MPI_Finalize();
    } else if (session_ != MPI_SESSION_NULL) {
      MPI_Comm_free(&comm_);
      MPI_Session_finalize(&session_);
    }
  }

  void perform(const std::string& step) {
    const std::string name = step.substr(0, step.find('='));
    const std::string value = step.substr(step.find('=') + 1);
    if (name == "session") {
      restart();
    } else if (name == "device") {
      kind_ = MemoryKind::device;
    } else if (name == "send") {
      send(std::stoi(value));
    } else if (name == "bcast") {
      bcast(std::stoi(value));
    } else if (name == "allgather") {
      allgather(std::stoi(value));
    } else if (name == "barriers") {
      barriers(std::stoi(value));
    } else if (name == "late") {
      usleep(rank_ == std::stoi(value) ? lateness : 0);
    } else if (name == "name") {
      MPI_Comm_set_name(comm_, value.c_str());
    } else if (name == "poll") {
      poll(std::stoi(value));
    } else if (name == "pcontrol") {
      MPI_Pcontrol(std::stoi(value));
    } else if (name == "thread") {
      std::thread{[this] { barriers(1); }}.join();
    } else if (name == "file_limit") {
      limit_files_to(std::stoul(value));
    } else if (name == "turn_on") {
      setenv(value.c_str(), "1", 1);
    } else if (name == "spawn") {
      spawn_child(value);
    } else if (name == "meet_parent") {
      connect_to_parent();
    } else if (name == "disagree") {
      disagree_in_every_way();
    } else {
      std::fprintf(stderr, "there is no step %s\n", name.c_str());
      std::_Exit(EXIT_FAILURE);
    }
  }

 private:
  void use(MPI_Comm comm) {
    comm_ = comm;
    MPI_Comm_rank(comm, &rank_);
  }

  void restart() {
    end();
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session_);
    MPI_Group_from_session_pset(session_, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "workload", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    use(comm);
  }

  // From rank 0 to rank 1, which has room for more.
  void send(int bytes) const {
    if (rank_ == 0) {
      Memory memory{kind_, static_cast<std::size_t>(bytes)};
      memory.fill(1);
      MPI_Send(memory.data(), bytes, MPI_BYTE, 1, message_tag, comm_);
    } else if (rank_ == 1) {
      const Memory memory{kind_, static_cast<std::size_t>(bytes) + 100};
      MPI_Recv(memory.data(), bytes + 100, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm_,
               MPI_STATUS_IGNORE);
      verify(memory, bytes);
    }
  }

  void bcast(int bytes) const {
    Memory memory{kind_, static_cast<std::size_t>(bytes)};
    if (rank_ == 0) {
      memory.fill(1);
    }
    MPI_Bcast(memory.data(), bytes, MPI_BYTE, 0, comm_);
    if (rank_ == 1) {
      verify(memory, bytes);
    }
  }

  // Between two ranks. Rank 1 verifies the block of rank 0.
  void allgather(int bytes) const {
    Memory memory{kind_, 2 * static_cast<std::size_t>(bytes)};
    if (rank_ == 0) {
      memory.fill(1);
    }
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, memory.data(), bytes, MPI_BYTE, comm_);
    if (rank_ == 1) {
      verify(memory, bytes);
    }
  }

  static void verify(const Memory& memory, int bytes) {
    std::puts(memory.mismatch(pattern(1, bytes)).empty() ? "intact" : "damaged");
  }

  void barriers(int count) const {
    for (int done = 0; done < count; ++done) {
      MPI_Barrier(comm_);
    }
  }

  // Nobody ever sends this message.
  void poll(int count) const {
    for (int done = 0, found = 0; done < count; ++done) {
      MPI_Iprobe(MPI_ANY_SOURCE, message_tag + 1, comm_, &found, MPI_STATUS_IGNORE);
    }
  }

  MPI_Session session_ = MPI_SESSION_NULL;
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  MemoryKind kind_ = MemoryKind::host;
};

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  const std::vector<std::string> steps{argv + 1, argv + argc};
  weft::test::Workload workload{steps.empty() || steps.front() != "session"};
  for (const std::string& step : steps) {
    workload.perform(step);
  }
  workload.end();
}
