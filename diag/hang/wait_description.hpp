// Describes what a wait is for. A description is made only for a report.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace weft::hang {

// The same number in every member.
enum class CommunicatorId : std::uint64_t {};

// A communicator's blocking collectives are numbered from 1, and so are its others.
struct Collective {
  CommunicatorId communicator{};
  std::uint64_t number = 0;  // 0 if this is no collective.
  bool blocking = false;
  const char* call = "";
};

// One operation: a text such as "receive from rank 1, tag 7, on MPI_COMM_WORLD", or a collective.
struct WaitDescription {
  std::string text;
  Collective collective;
};

using Describe = std::function<std::vector<WaitDescription>()>;

}  // namespace weft::hang
