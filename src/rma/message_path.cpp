#include "rma/message_path.hpp"

#include <algorithm>
#include <utility>

#include "base/task_group.hpp"
#include "datatype/copy.hpp"
#include "pml/messenger.hpp"

namespace weft::rma {
namespace {

bool fits_inline(const Buffer& data) {
  return data.device == nullptr && data.bytes <= inline_data_bytes;
}

}  // namespace

MessagePath::MessagePath(pml::Context& context, pml::Rank target)
    : context_{context}, target_{target}, backlog_{context.messenger().scheduler()} {}

void MessagePath::put(const Buffer& from, const Buffer& place, Request request) {
  write({.verb = Verb::put}, place, from);
  needs_confirmation_ = true;
  if (fits_inline(from)) {
    finish(request);
    return;
  }
  hurry_for(from);
  backlog_.start(context_.send(from, target_, enclosure_tag), request);
}

void MessagePath::get(const Buffer& to, const Buffer& place, Request request) {
  write({.verb = Verb::get}, place);
  backlog_.start(receive_reply(to), request);
}

void MessagePath::update(const Update& update, const Operands& operands, const Buffer& place,
                         bool place_is_on_device, Request request) {
  const bool fetches = operands.result.bytes != 0;
  write({.verb = Verb::update,
         .fetches = fetches,
         .device_steps = place_is_on_device,
         .update = update},
        place, operands.operand);
  needs_confirmation_ = needs_confirmation_ || !fetches;

  Operands apart{.result = operands.result};
  if (!fits_inline(operands.operand)) {
    apart.operand = operands.operand;
    hurry_for(apart.operand);
  } else if (!fetches) {
    finish(request);
    return;
  }
  backlog_.start(exchange_steps(apart, place.bytes, update.step_bytes(place_is_on_device)),
                 request);
}

void MessagePath::lock(LockKind kind) {
  write({.verb = Verb::lock, .lock_kind = kind});
  needs_confirmation_ = true;
}

void MessagePath::unlock() {
  write({.verb = Verb::unlock});
  end_with(Verb::confirm);
}

void MessagePath::complete() {
  write({.verb = Verb::complete});
  send_batch();
}

void MessagePath::say_goodbye() {
  if (has_greeted_) {
    end_with(Verb::goodbye);
  }
}

void MessagePath::ask_for_confirmation() {
  if (needs_confirmation_) {
    end_with(Verb::confirm);
  } else {
    send_batch();
  }
}

void MessagePath::end_with(Verb verb) {
  write({.verb = verb});
  send_batch();
  needs_confirmation_ = false;
  backlog_.start(receive_confirmation());
}

void MessagePath::write(Command command, const Buffer& place, const Buffer& data) {
  std::vector<std::byte> layout;
  if (!place.contiguous()) {
    layout = describe(*place.layout);
  }
  command.address = place.address;
  command.bytes = place.bytes;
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
    backlog_.start(send_owned(std::move(layout), enclosure_tag));
  }
}

base::MutableBytes MessagePath::extend_batch(std::size_t bytes) {
  if (batch_.size() + bytes > batch_bytes) {
    send_batch();
  }
  if (!std::exchange(batch_is_due_, true)) {
    backlog_.start(send_batch_soon());
  }
  batch_.resize(batch_.size() + bytes);
  return base::MutableBytes{batch_}.last(bytes);
}

void MessagePath::send_batch() {
  if (batch_.empty()) {
    return;
  }
  if (!std::exchange(has_greeted_, true)) {
    backlog_.start(context_.send({}, target_, greeting_tag));
  }
  if (!context_.try_send(Buffer::on_host(batch_), target_, batch_tag)) {
    backlog_.start(send_delayed_batch(batch_));
  }
  batch_.clear();
}

// A long enclosure cannot move before its command has come. A short one goes ahead, and its command
// can wait to share a message.
void MessagePath::hurry_for(const Buffer& enclosure) {
  constexpr std::size_t longest_short_enclosure = 64 * base::kibibyte;
  if (enclosure.bytes > longest_short_enclosure) {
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
  base::TaskGroup steps{context_.messenger().scheduler()};
  for (std::size_t done = 0; done < bytes; done += step) {
    const Operands these = operands.slice(done, std::min(step, bytes - done));
    if (these.operand.bytes != 0) {
      steps.start(context_.send(these.operand, target_, enclosure_tag));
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
  Refusal refusal;
  const Buffer room = Buffer::on_host(base::bytes_of(refusal));
  const pml::Status status = co_await context_.receive(room, target_, reply_tag);
  if (status.bytes != 0) {
    base::fail(refusal.code, "at rank {}: {}", target_, refusal.cause.data());
  }
}

}  // namespace weft::rma
