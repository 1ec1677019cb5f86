// What an origin sends to a TargetHandler, in messages on the window's own communicator.
//
// An origin sends one open message, and then batches of commands, which are executed in order. A
// command is followed by its layout and then its data, each in the batch if it is small and in a
// message of its own if not. Both sides go through the commands in the same order, so messages and
// replies need no labels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/bytes.hpp"
#include "btl/transport.hpp"
#include "datatype/layout.hpp"
#include "mpi/rma/accumulate.hpp"
#include "mpi/rma/control.hpp"
#include "pml/envelope.hpp"

namespace weft::rma {

inline constexpr pml::Tag open_tag{1};
inline constexpr pml::Tag batch_tag{2};
inline constexpr pml::Tag payload_tag{3};
inline constexpr pml::Tag reply_tag{4};
inline constexpr pml::Tag post_tag{5};  // From MPI_Win_post to MPI_Win_start.

// A batch is one packet on every transport.
inline constexpr std::size_t batch_bytes = btl::least_payload_limit;

// The longest layout, and the longest data, that go in the batch.
inline constexpr std::size_t inline_layout_bytes = 2 * base::kibibyte;
inline constexpr std::size_t inline_data_bytes = 4 * base::kibibyte;

enum class Opcode : std::uint8_t {
  put,
  get,         // Has a reply, which is empty if the target cannot give the data.
  accumulate,  // Its payload, and its reply if it fetches, are a message for each step.
  lock,
  unlock,
  complete,
  confirm,  // Has a reply once all before it is done: empty, or an ErrorReply.
  close,    // The same, and ends the OriginSession.
};

struct Command {
  Opcode opcode;
  LockKind lock_kind{};
  bool data_is_inline = false;
  bool fetches = false;
  bool device_steps = false;
  Accumulate accumulate;

  // The target buffer, in the target's address space.
  std::byte* address = nullptr;
  std::size_t bytes = 0;
  std::size_t layout_bytes = 0;  // Zero if it is contiguous.
};

static_assert(sizeof(Command) + inline_layout_bytes + inline_data_bytes <= batch_bytes);

// The first error since the last confirmation, among the commands that have no reply.
struct ErrorReply {
  int code;
  std::array<char, 252> cause;  // Ends with a null.
};

// A layout that is used many times in the tree is written once.
std::vector<std::byte> describe(const datatype::Layout& layout);
std::shared_ptr<const datatype::Layout> rebuild(base::Bytes description);

}  // namespace weft::rma
