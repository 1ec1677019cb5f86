// An MPI program whose traffic the cluster tests know. Each argument is a step that all ranks take.
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

namespace {

constexpr int words_in_a_mebibyte = (1 << 20) / sizeof(int);

int rank = 0;
int size = 0;
MPI_Comm other_job = MPI_COMM_NULL;

void require(bool condition, const char* what) {
  if (!condition) {
    std::fprintf(stderr, "rank %d expected %s\n", rank, what);
    std::_Exit(EXIT_FAILURE);
  }
}

std::vector<int> words_from(int first) {
  std::vector<int> words(words_in_a_mebibyte);
  std::iota(words.begin(), words.end(), first);
  return words;
}

void allreduce() {
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  require(sum == size * (size - 1) / 2, "the sum of the ranks");
  std::printf("rank %d of %d\n", rank, size);
}

// Two ranks send each other a mebibyte.
void swap_words(int one, int other) {
  if (rank == one || rank == other) {
    const int peer = one + other - rank;
    std::vector<int> words = words_from(rank);
    MPI_Sendrecv_replace(words.data(), words_in_a_mebibyte, MPI_INT, peer, 0, peer, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    require(words == words_from(peer), "the peer's words");
  }
}

// Nobody ever sends this message.
void wait_in_vain() {
  MPI_Recv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void await_file(const std::string& path) {
  while (access(path.c_str(), F_OK) != 0) {
    usleep(10'000);
  }
}

// Creates FOLDER/RANK, and stays out of MPI until there is a FOLDER/go.
void halt_in(const std::string& folder) {
  std::fclose(std::fopen((folder + "/" + std::to_string(rank)).c_str(), "w"));
  await_file(folder + "/go");
}

// Two jobs of one rank each meet at a port, whose name is in a file.
void accept_by(const std::string& path) {
  std::array<char, MPI_MAX_PORT_NAME> port{};
  MPI_Open_port(MPI_INFO_NULL, port.data());
  std::ofstream{path + ".part"} << port.data();
  std::filesystem::rename(path + ".part", path);
  MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other_job);
}

void connect_by(const std::string& path) {
  await_file(path);
  std::string port;
  getline(std::ifstream{path}, port);
  MPI_Comm_connect(port.c_str(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other_job);
}

void perform(const std::string& step) {
  const std::string value = step.substr(step.find('=') + 1);
  if (step == "allreduce") {
    allreduce();
  } else if (step == "wait") {
    wait_in_vain();
  } else if (step.starts_with("swap=")) {
    swap_words(std::stoi(value), std::stoi(value.substr(value.find(',') + 1)));
  } else if (step.starts_with("halt=")) {
    halt_in(value);
  } else if (step.starts_with("accept=")) {
    accept_by(value);
  } else if (step.starts_with("connect=")) {
    connect_by(value);
  } else if (step == "disconnect") {
    MPI_Barrier(other_job);
    MPI_Comm_disconnect(&other_job);
  } else {
    require(step.starts_with("kill="), "a known step");
    if (rank == std::stoi(value)) {
      std::raise(SIGKILL);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int index = 1; index < argc; ++index) {
    perform(argv[index]);
  }
  MPI_Finalize();
}
