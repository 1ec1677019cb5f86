#include "mpi/p2p/send_buffer.hpp"

#include <utility>

#include "base/bytes.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/copy/scratch.hpp"
#include "mpi/comm/session.hpp"
#include "runtime/engine.hpp"

namespace weft::mpi {
namespace {

// Copies are fastest between aligned addresses. MPI_BSEND_OVERHEAD pays for the padding.
constexpr std::size_t message_alignment = 64;

}  // namespace

// One message's part of the buffer. If the program's buffer has enough room but no gap of that
// size, Weft allocates the memory, so that the standard's promises hold for any order of sends. It
// is on a GPU only if the program's buffer is, because the program may otherwise reset that GPU.
class SendBuffer::BufferedMessage : public base::Link {
 public:
  BufferedMessage(std::shared_ptr<SendBuffer> owner, const datatype::Buffer& data)
      : owner_{std::move(owner)},
        number_{owner_->messages_made_++},
        start_{owner_->find_gap(data.bytes)} {
    if (start_) {
      room_ = owner_->memory_.slice(*start_, data.bytes);
      owner_->occupied_.emplace(*start_, *start_ + data.bytes);
    } else {
      elsewhere_ = datatype::Scratch::like(owner_->memory_, data.bytes);
      room_ = elsewhere_.buffer();
    }
    owner_->bytes_held_ += room_.bytes;
    owner_->messages_.push_back(*this);
  }

  ~BufferedMessage() {
    unlink();
    owner_->bytes_held_ -= room_.bytes;
    if (start_) {
      owner_->occupied_.erase(*start_);
    }
  }

  std::uint64_t number() const { return number_; }
  const datatype::Buffer& room() const { return room_; }

 private:
  std::shared_ptr<SendBuffer> owner_;
  std::uint64_t number_;
  std::optional<std::size_t> start_;
  datatype::Scratch elsewhere_;
  datatype::Buffer room_;
};

SendBuffer::SendBuffer(runtime::Engine& engine, void* address, std::int64_t bytes)
    : engine_{engine}, address_{address} {
  if (address == MPI_BUFFER_AUTOMATIC || bytes == 0) {
    return;
  }
  if (bytes < 0) {
    base::fail(MPI_ERR_ARG, "the size of the buffer is {}, and must not be negative", bytes);
  }
  if (address == nullptr) {
    base::fail(MPI_ERR_BUFFER, "the buffer is a null pointer");
  }
  memory_ = {.address = static_cast<std::byte*>(address),
             .bytes = static_cast<std::size_t>(bytes),
             .device = engine.gpu_contexts().context_of(address)};
}

void SendBuffer::send(Communicator& communicator, const MessageArgs& args) {
  const std::shared_ptr self = shared_from_this();
  base::Ref kept{communicator};
  const datatype::Buffer& data = args.data;
  if (!has_room_for(data.bytes)) {
    // Receivers may have finished with earlier messages since the last call.
    engine_.progress().poll();
  }
  if (!has_room_for(data.bytes)) {
    base::fail(MPI_ERR_BUFFER,
               "a message of {} bytes does not fit the attached buffer, which has {} of its {} "
               "bytes free; attach a larger one, or MPI_BUFFER_AUTOMATIC",
               data.bytes, size() - bytes_held_, size());
  }
  if (try_send(communicator, data, args.peer, args.tag)) {
    return;
  }
  auto message = std::make_unique<BufferedMessage>(self, data);
  engine_.progress().run(datatype::copy(message->room(), data));
  engine_.scheduler().detach(deliver(std::move(message), std::move(kept), args.peer, args.tag));
}

void SendBuffer::flush(const std::shared_ptr<SendBuffer>& buffer) {
  if (buffer) {
    buffer->engine_.progress().run(drain(buffer));
  }
}

base::Task<> SendBuffer::drain(std::shared_ptr<SendBuffer> buffer) {
  if (!buffer) {
    co_return;
  }
  const std::uint64_t first_later = buffer->messages_made_;
  co_await base::until_peers([&] {
    const BufferedMessage* oldest = buffer->messages_.first();
    return oldest == nullptr || oldest->number() >= first_later;
  });
}

bool SendBuffer::has_room_for(std::size_t bytes) const {
  return address_ == MPI_BUFFER_AUTOMATIC || bytes <= size() - bytes_held_;
}

// Messages mostly leave in the order in which they came, so only the two ends are looked at.
std::optional<std::size_t> SendBuffer::find_gap(std::size_t bytes) const {
  if (bytes == 0 || bytes > size()) {
    return std::nullopt;
  }
  if (occupied_.empty() || bytes <= occupied_.begin()->first) {
    return 0;
  }
  const std::size_t start = base::round_up(occupied_.rbegin()->second, message_alignment);
  return start <= size() - bytes ? std::optional{start} : std::nullopt;
}

base::Task<> SendBuffer::deliver(std::unique_ptr<BufferedMessage> message,
                                 base::Ref<Communicator> communicator, pml::Rank to, pml::Tag tag) {
  try {
    base::Task<> sending = communicator->context().send(message->room(), to, tag);
    co_await sending;
  } catch (const base::Error& error) {
    base::fail(error.code(), "a buffered send to rank {} failed after its call had returned: {}",
               to, error.what());
  }
}

void send_buffered(Communicator& communicator, const std::shared_ptr<SendBuffer>& of_process,
                   const MessageArgs& args) {
  if (args.peer == MPI_PROC_NULL) {
    return;
  }
  SendBuffer* buffer = communicator.send_buffer.get();
  if (buffer == nullptr && communicator.session()) {
    buffer = communicator.session()->send_buffer.get();
  }
  if (buffer == nullptr) {
    buffer = of_process.get();
  }
  if (buffer == nullptr) {
    base::fail(MPI_ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach first");
  }
  buffer->send(communicator, args);
}

void BufferedSendRequest::begin() {
  wait_for_default_stream_if_asked(communicator()->engine(), args_.data);
  send_buffered(*communicator(), of_process_, args_);
  outcome_.finish();
}

}  // namespace weft::mpi
