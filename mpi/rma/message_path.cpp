#include "mpi/rma/message_path.hpp"

#include <algorithm>
#include <utility>

#include "base/async/task_group.hpp"
#include "datatype/copy/copy.hpp"
#include "pml/pml.hpp"

namespace weft::rma {
namespace {

bool fits_inline(const Buffer& data) {
  return data.device == nullptr && data.bytes <= inline_data_bytes;
}

}  // namespace

MessagePath::MessagePath(pml::Context& context, pml::Rank target)
    : context_{context}, target_{target}, pending_operations_{context.pml().scheduler()} {}

void MessagePath::put(const Buffer& from, const Buffer& target_buffer, Request request) {
  write({.opcode = Opcode::put}, target_buffer, from);
  needs_confirmation_ = true;
  if (fits_inline(from)) {
    finish(request);
    return;
  }
  send_batch_if_long(from);
  pending_operations_.start(context_.send(from, target_, payload_tag), request);
}

void MessagePath::get(const Buffer& to, const Buffer& target_buffer, Request request) {
  write({.opcode = Opcode::get}, target_buffer);
  pending_operations_.start(receive_reply(to), request);
}

void MessagePath::accumulate(const Accumulate& accumulate, const Operands& operands,
                             const Buffer& target_buffer, bool target_is_on_device,
                             Request request) {
  const bool fetches = operands.result.bytes != 0;
  write({.opcode = Opcode::accumulate,
         .fetches = fetches,
         .device_steps = target_is_on_device,
         .accumulate = accumulate},
        target_buffer, operands.operand);
  needs_confirmation_ = needs_confirmation_ || !fetches;

  Operands apart{.result = operands.result};
  if (!fits_inline(operands.operand)) {
    apart.operand = operands.operand;
    send_batch_if_long(apart.operand);
  } else if (!fetches) {
    finish(request);
    return;
  }
  pending_operations_.start(
      exchange_steps(apart, target_buffer.bytes, accumulate.step_bytes(target_is_on_device)),
      request);
}

void MessagePath::lock(LockKind kind) {
  write({.opcode = Opcode::lock, .lock_kind = kind});
  needs_confirmation_ = true;
}

void MessagePath::unlock() {
  write({.opcode = Opcode::unlock});
  end_with(Opcode::confirm);
}

void MessagePath::complete() {
  write({.opcode = Opcode::complete});
  send_batch();
}

void MessagePath::send_close() {
  if (has_sent_open_) {
    end_with(Opcode::close);
  }
}

void MessagePath::ask_for_confirmation() {
  if (needs_confirmation_) {
    end_with(Opcode::confirm);
  } else {
    send_batch();
  }
}

void MessagePath::end_with(Opcode opcode) {
  write({.opcode = opcode});
  send_batch();
  needs_confirmation_ = false;
  pending_operations_.start(receive_confirmation());
}

void MessagePath::write(Command command, const Buffer& target_buffer, const Buffer& data) {
  std::vector<std::byte> layout;
  if (!target_buffer.contiguous()) {
    layout = describe(*target_buffer.layout);
  }
  command.address = target_buffer.address;
  command.bytes = target_buffer.bytes;
  command.layout_bytes = layout.size();
  command.data_is_inline = fits_inline(data);

  const base::Bytes inline_layout = layout.size() <= inline_layout_bytes ? layout : base::Bytes{};
  const std::size_t inline_data = command.data_is_inline ? data.bytes : 0;
  const base::MutableBytes room = extend_batch(sizeof command + inline_layout.size() + inline_data);
  base::copy_bytes(room.data(), base::bytes_of(command));
  base::copy_bytes(room.data() + sizeof command, inline_layout);
  if (command.data_is_inline) {
    datatype::copy_on_host(Buffer::on_host(room.last(inline_data)), data);
  }
  if (inline_layout.size() != layout.size()) {
    pending_operations_.start(send_owned(std::move(layout), payload_tag));
  }
}

base::MutableBytes MessagePath::extend_batch(std::size_t bytes) {
  if (batch_.size() + bytes > batch_bytes) {
    send_batch();
  }
  if (!std::exchange(batch_is_due_, true)) {
    pending_operations_.start(send_batch_soon());
  }
  batch_.resize(batch_.size() + bytes);
  return base::MutableBytes{batch_}.last(bytes);
}

void MessagePath::send_batch() {
  if (batch_.empty()) {
    return;
  }
  if (!std::exchange(has_sent_open_, true)) {
    pending_operations_.start(context_.send({}, target_, open_tag));
  }
  if (!context_.try_send(Buffer::on_host(batch_), target_, batch_tag)) {
    pending_operations_.start(send_delayed_batch(batch_));
  }
  batch_.clear();
}

// A long payload cannot move before its command has arrived. A short one goes ahead, and its
// command can wait to share a message.
void MessagePath::send_batch_if_long(const Buffer& payload) {
  constexpr std::size_t longest_short_payload = 64 * base::kibibyte;
  if (payload.bytes > longest_short_payload) {
    send_batch();
  }
}

base::Task<> MessagePath::send_batch_soon() {
  co_await base::yield();
  batch_is_due_ = false;
  send_batch();
}

base::Task<> MessagePath::send_owned(std::vector<std::byte> bytes, pml::Tag tag) {
  const Buffer data = Buffer::on_host(bytes);
  co_await context_.send(data, target_, tag);
}

base::Task<> MessagePath::send_delayed_batch(std::vector<std::byte> batch) {
  ++unsent_batches_;
  base::Task<> sending = send_owned(std::move(batch), batch_tag);
  co_await sending;
  --unsent_batches_;
}

// Every step starts before the first suspension, so that none of a later command comes between.
base::Task<> MessagePath::exchange_steps(Operands operands, std::size_t bytes, std::size_t step) {
  base::TaskGroup steps{context_.pml().scheduler()};
  for (std::size_t done = 0; done < bytes; done += step) {
    const Operands these = operands.slice(done, std::min(step, bytes - done));
    if (these.operand.bytes != 0) {
      steps.start(context_.send(these.operand, target_, payload_tag));
    }
    if (these.result.bytes != 0) {
      steps.start(receive_reply(these.result));
    }
  }
  co_await steps.finish();
}

base::Task<> MessagePath::receive_reply(Buffer to) {
  const pml::Status status = co_await context_.receive(to, target_, reply_tag);
  if (status.bytes != to.bytes) {
    base::fail(MPI_ERR_RMA_RANGE, "rank {} has no attached memory that it can read at that place",
               target_);
  }
}

base::Task<> MessagePath::receive_confirmation() {
  ErrorReply error_reply;
  const Buffer room = Buffer::on_host(base::bytes_of(error_reply));
  const pml::Status status = co_await context_.receive(room, target_, reply_tag);
  if (status.bytes != 0) {
    base::fail(error_reply.code, "at rank {}: {}", target_, error_reply.cause.data());
  }
}

}  // namespace weft::rma
