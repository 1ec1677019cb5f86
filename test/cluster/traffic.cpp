// An MPI program whose traffic the cluster tests know. Each argument is a step that all ranks take.
#include <mpi.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

namespace {

constexpr int words_in_a_mebibyte = (1 << 20) / sizeof(int);

int rank = 0;
int size = 0;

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

// Creates FOLDER/RANK, and stays out of MPI until there is a FOLDER/go.
void halt_in(const std::string& folder) {
  std::fclose(std::fopen((folder + "/" + std::to_string(rank)).c_str(), "w"));
  while (access((folder + "/go").c_str(), F_OK) != 0) {
    usleep(10'000);
  }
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
