// The message path to one target, which serves any access: the origin's half of wire.hpp.
#pragma once

#include <cstddef>
#include <vector>

#include "base/immovable.hpp"
#include "mpi/rma/pending_operations.hpp"
#include "mpi/rma/wire.hpp"
#include "pml/context.hpp"

namespace weft::rma {

// No call here waits. Commands collect in a batch, which leaves when it is full, when something
// depends on it, or in the next round of progress. So a lock, some small puts and an unlock are
// one message and one reply.
class MessagePath : base::Immovable {
 public:
  MessagePath(pml::Context& context, pml::Rank target);

  // `target_buffer` is in the target's address space, and is not empty.
  void put(const Buffer& from, const Buffer& target_buffer, Request request);
  void get(const Buffer& to, const Buffer& target_buffer, Request request);
  void accumulate(const Accumulate& accumulate, const Operands& operands,
                  const Buffer& target_buffer, bool target_is_on_device, Request request);

  void lock(LockKind kind);
  void unlock();
  void complete();
  void send_close();

  // After this, every command is done at the target once the pending operations have ended.
  void ask_for_confirmation();
  void take_as_confirmed() { needs_confirmation_ = false; }

  // Whether the target is known to have done every command.
  bool is_idle() const { return !needs_confirmation_ && pending_operations_.empty(); }

  // Whether the target has fallen so far behind that the caller should wait for it.
  bool is_congested() const { return unsent_batches_ > most_unsent_batches; }

  PendingOperations& pending_operations() { return pending_operations_; }

 private:
  static constexpr std::size_t most_unsent_batches = 64;

  void write(Command command, const Buffer& target_buffer = {}, const Buffer& data = {});
  base::MutableBytes extend_batch(std::size_t bytes);
  void send_batch();
  void send_batch_if_long(const Buffer& payload);
  void end_with(Opcode opcode);

  base::Task<> send_batch_soon();
  base::Task<> send_owned(std::vector<std::byte> bytes, pml::Tag tag);
  base::Task<> send_delayed_batch(std::vector<std::byte> batch);
  base::Task<> exchange_steps(Operands operands, std::size_t bytes, std::size_t step);
  base::Task<> receive_reply(Buffer to);
  base::Task<> receive_confirmation();

  pml::Context& context_;
  pml::Rank target_;
  PendingOperations pending_operations_;
  std::vector<std::byte> batch_;
  std::size_t unsent_batches_ = 0;
  bool has_sent_open_ = false;
  bool batch_is_due_ = false;
  bool needs_confirmation_ = false;
};

}  // namespace weft::rma
