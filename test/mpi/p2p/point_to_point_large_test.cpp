// A message whose size does not fit an int.
#include <cstdlib>
#include <memory>

#include "mpi/p2p/point_to_point_ring.hpp"

namespace weft::test {
namespace {

TEST_CASE("a message above 2 GiB arrives whole, and only large counts can describe it") {
  constexpr MPI_Count bytes = (MPI_Count{1} << 31) + 4099;
  // Marks a prime distance apart land at every alignment, and leave the sender's pages untouched.
  constexpr MPI_Count distance = 1'000'003;
  const auto mark_at = [](MPI_Count position) { return position / distance % 255 + 1; };
  const std::unique_ptr<unsigned char, void (*)(void*)> memory{
      static_cast<unsigned char*>(std::calloc(bytes, 1)), std::free};
  unsigned char* data = memory.get();
  REQUIRE(data != nullptr);

  if (rank() == 0) {
    for (MPI_Count position = bytes - 1; position >= 0; position -= distance) {
      data[position] = mark_at(position);
    }
    MPI_Send_c(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  } else if (rank() == 1) {
    MPI_Status status;
    MPI_Recv_c(data, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
    MPI_Count received = 0;
    MPI_Get_count_c(&status, MPI_BYTE, &received);
    CHECK(received == bytes);
    CHECK(count_in(status) == MPI_UNDEFINED);
    for (MPI_Count position = bytes - 1; position >= 0; position -= distance) {
      CHECK(data[position] == mark_at(position));
    }
  }
}

}  // namespace
}  // namespace weft::test
