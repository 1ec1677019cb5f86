#include "api/core/boundary.hpp"

#include "api/environment_entries.hpp"

namespace weft::api {

void throw_not_initialized() {
  if (finalized()) {
    base::fail(MPI_ERR_OTHER, "called after MPI_Finalize");
  }
  base::fail(MPI_ERR_OTHER, "called before MPI_Init, and with no session open");
}

void throw_null_argument(const char* name) {
  base::fail(MPI_ERR_ARG, "{} is a null pointer", name);
}

void throw_negative_argument(int code, const char* name, MPI_Count value) {
  base::fail(code, "{} is {}, and must not be negative", name, value);
}

void throw_invalid_rank(int code, const char* role, int rank, const mpi::Communicator& in) {
  base::fail(code, "the {} is {}, but the {} has ranks 0 to {}", role, rank,
             in.is_inter() ? "remote group" : "communicator", in.peer_group().size() - 1);
}

std::vector<mpi::RankRange> to_ranges(std::span<int[3]> triples) {
  std::vector<mpi::RankRange> ranges;
  for (const auto& [first, last, stride] : triples) {
    ranges.push_back({first, last, stride});
  }
  return ranges;
}

void store(const Text& output, std::string_view text) {
  const std::size_t length = text.copy(output.characters, output.capacity - 1);
  output.characters[length] = '\0';
  if (output.length != nullptr) {
    *output.length = static_cast<int>(length);
  }
}

}  // namespace weft::api
