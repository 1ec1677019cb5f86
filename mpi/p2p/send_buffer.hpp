// The memory that a program attaches for buffered sends, and the sends that pass through it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"
#include "datatype/buffer.hpp"
#include "mpi/p2p/point_to_point.hpp"

namespace weft::runtime {
class Engine;
}

namespace weft::mpi {

// The object that it is attached to shares ownership with the messages in it.
class SendBuffer : public std::enable_shared_from_this<SendBuffer>, base::Immovable {
 public:
  // `address` may be device memory, or MPI_BUFFER_AUTOMATIC for as much as is needed.
  SendBuffer(runtime::Engine& engine, void* address, std::int64_t bytes);

  // As they were attached.
  void* address() const { return address_; }
  std::size_t size() const { return memory_.bytes; }

  // Returns once the data is copied. Throws MPI_ERR_BUFFER if there is no room for it.
  void send(Communicator& communicator, const MessageArgs& args);

  // Both end when the messages that are in the buffer now have left it. `buffer` may be null.
  static void flush(const std::shared_ptr<SendBuffer>& buffer);
  static base::Task<> drain(std::shared_ptr<SendBuffer> buffer);

 private:
  class BufferedMessage;

  bool has_room_for(std::size_t bytes) const;
  std::optional<std::size_t> find_gap(std::size_t bytes) const;
  static base::Task<> deliver(std::unique_ptr<BufferedMessage> message,
                              base::Ref<Communicator> communicator, pml::Rank to, pml::Tag tag);

  runtime::Engine& engine_;
  void* address_;
  datatype::Buffer memory_;

  base::List<BufferedMessage> messages_;  // Oldest first.
  std::uint64_t messages_made_ = 0;
  std::size_t bytes_held_ = 0;
  std::map<std::size_t, std::size_t> occupied_;  // From each message's start to its end.
};

// Sends through the communicator's buffer, or else its session's, or else that of the process.
void send_buffered(Communicator& communicator, const std::shared_ptr<SendBuffer>& of_process,
                   const MessageArgs& args);

// A persistent buffered send. `of_process` is looked at anew at each start.
class BufferedSendRequest final : public Request {
 public:
  BufferedSendRequest(Communicator& communicator, const std::shared_ptr<SendBuffer>& of_process,
                      MessageArgs args)
      : Request{&outcome_, &communicator}, of_process_{of_process}, args_{std::move(args)} {}

 private:
  void begin() override;

  const std::shared_ptr<SendBuffer>& of_process_;
  MessageArgs args_;
  pml::Request outcome_;
};

}  // namespace weft::mpi
