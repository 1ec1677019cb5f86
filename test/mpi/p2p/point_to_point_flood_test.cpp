// A sender that is far ahead of its receiver.
#include <sys/resource.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "mpi/p2p/point_to_point_ring.hpp"

namespace weft::test {
namespace {

constexpr std::size_t payload_limit = base::mebibyte;

// Envelopes are always accepted, and none may cost more than this to hold.
constexpr std::size_t envelope_bytes = base::kibibyte;

const bool limits_unexpected_bytes = configure({.before_init = [] {
  setenv("WEFT_UNEXPECTED_LIMIT", std::to_string(payload_limit).c_str(), 1);
}});

std::size_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * base::kibibyte;
}

TEST_CASE("a flooded receiver holds little of the payload, and can still take the last first") {
  constexpr int messages = 50'000;
  constexpr int bytes = 4000;
  std::vector<std::byte> data = pattern(1, bytes + messages);
  if (rank() == 0) {
    std::vector<MPI_Request> requests(messages);
    for (int index = 0; index < messages; ++index) {
      MPI_Isend(&data[index], bytes, MPI_BYTE, 1, index, MPI_COMM_WORLD, &requests[index]);
    }
    MPI_Waitall(messages, requests.data(), MPI_STATUSES_IGNORE);
  } else if (rank() == 1) {
    const std::size_t before = peak_resident_bytes();
    MPI_Probe(0, messages - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(peak_resident_bytes() - before < payload_limit + messages * envelope_bytes);

    std::vector<std::byte> incoming(bytes);
    int wrong = 0;
    for (int index = messages - 1; index >= 0; --index) {
      MPI_Recv(incoming.data(), bytes, MPI_BYTE, 0, index, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      wrong += std::memcmp(incoming.data(), &data[index], bytes) != 0 ? 1 : 0;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("blocking sends that outrun their receiver stay in order") {
  constexpr int messages = 100'000;
  int out_of_order = 0;
  for (int index = 0; index < messages; ++index) {
    if (rank() == 0) {
      MPI_Send(&index, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else if (rank() == 1) {
      int value = 0;
      MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      out_of_order += value != index ? 1 : 0;
    }
  }
  CHECK(out_of_order == 0);
}

// A search of the held messages for each cancel would outlast the test's time limit.
TEST_CASE("many sends with one envelope can be cancelled, oldest first") {
  constexpr int messages = 200'000;
  constexpr int kept = messages / 2;
  std::vector<int> values(messages);
  std::vector<MPI_Request> requests(rank() == 0 ? messages : 0);
  for (int index = 0; index < std::ssize(requests); ++index) {
    values[index] = index;
    MPI_Issend(&values[index], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[index]);
  }
  if (rank() == 0) {
    // When this send ends, the receiver holds all the others.
    MPI_Ssend(nullptr, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
    MPI_Request survivor = std::exchange(requests[kept], MPI_REQUEST_NULL);
    std::erase(requests, MPI_REQUEST_NULL);
    for (MPI_Request& request : requests) {
      MPI_Cancel(&request);
    }
    int cancelled = 0;
    for (MPI_Request& request : requests) {
      MPI_Status status;
      int flag = 0;
      MPI_Wait(&request, &status);
      MPI_Test_cancelled(&status, &flag);
      cancelled += flag;
    }
    CHECK(cancelled == messages - 1);
    MPI_Send(nullptr, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
    MPI_Wait(&survivor, MPI_STATUS_IGNORE);
  } else if (rank() == 1) {
    int value = 0;
    MPI_Recv(nullptr, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(nullptr, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(value == kept);
  }
}

}  // namespace
}  // namespace weft::test
