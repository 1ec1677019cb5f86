// Sends, receives and probes on a communicator, where a peer may also be MPI_PROC_NULL.
#pragma once

#include <mpi.h>

#include <memory>
#include <optional>
#include <utility>

#include "datatype/buffer.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/p2p/matched_message.hpp"
#include "mpi/p2p/request.hpp"
#include "pml/context.hpp"

namespace weft::mpi {

// This rank's end of one message.
struct MessageArgs {
  datatype::Buffer data;
  pml::Rank peer;
  pml::Tag tag;
};

// Whether a standard send was complete at once, and so needs no request.
inline bool try_send(Communicator& communicator, const datatype::Buffer& data, pml::Rank to,
                     pml::Tag tag) {
  return to == MPI_PROC_NULL || communicator.context().try_send(data, to, tag);
}

void start_send(Communicator& communicator, pml::Send& request, const MessageArgs& args,
                pml::SendMode mode = pml::SendMode::standard);

// These wait. They write the status even if they then throw.
void send(Communicator& communicator, const MessageArgs& args, pml::SendMode mode);
void receive(Communicator& communicator, const MessageArgs& args, MPI_Status* status);
void exchange(Communicator& communicator, const MessageArgs& outgoing, const MessageArgs& incoming,
              MPI_Status* status);

enum class ProbeMode { nonblocking, blocking };

std::optional<pml::Status> probe(Communicator& communicator, pml::Rank from, pml::Tag tag,
                                 ProbeMode probe_mode);

// Null if there is no such message. `from` is not MPI_PROC_NULL.
std::unique_ptr<MatchedMessage> matched_probe(Communicator& communicator, pml::Rank from,
                                              pml::Tag tag, ProbeMode probe_mode);

// Repeats the wait of a device buffer's look-up, for a request that is started long after it.
void wait_for_default_stream_if_asked(const runtime::Engine& engine, const datatype::Buffer& data);

class SendRequest final : public Request {
 public:
  SendRequest(Communicator& communicator, MessageArgs args, pml::SendMode mode)
      : Request{&send_, &communicator}, args_{std::move(args)}, mode_{mode} {}

  void cancel() override { send_.cancel(); }
  hang::WaitDescription wait_description() const override;

 private:
  void begin() override;

  MessageArgs args_;
  pml::SendMode mode_;
  pml::Send send_;
};

class ReceiveRequest final : public Request {
 public:
  ReceiveRequest(Communicator& communicator, MessageArgs args)
      : Request{&receive_, &communicator}, args_{std::move(args)} {}

  void cancel() override { receive_.cancel(); }
  bool awaits_only_a_sender() const override { return receive_.is_unmatched(); }
  bool is_receiving() const override { return is_under_way(receive_); }

  std::optional<pml::Rank> awaited_source() const override {
    return receive_.is_unmatched() ? std::optional{args_.peer} : std::nullopt;
  }

  hang::WaitDescription wait_description() const override;

 private:
  void begin() override;

  MessageArgs args_;
  pml::Receive receive_;
};

class MatchedReceiveRequest final : public Request {
 public:
  MatchedReceiveRequest(MatchedMessage matched, datatype::Buffer buffer)
      : Request{&receive_, matched.communicator.get()},
        buffer_{std::move(buffer)},
        message_{std::move(matched.message)} {}

  bool is_receiving() const override { return !done(); }

 private:
  void begin() override;

  datatype::Buffer buffer_;
  std::unique_ptr<pml::UnexpectedMessage> message_;
  pml::Receive receive_;
};

// A send and a receive side by side. With `replace`, both have the same buffer.
class ExchangeRequest final : public Request {
 public:
  ExchangeRequest(Communicator& communicator, MessageArgs outgoing, MessageArgs incoming,
                  bool replace)
      : Request{&outcome_, &communicator},
        outgoing_{std::move(outgoing)},
        incoming_{std::move(incoming)},
        replace_{replace} {}

  void cancel() override;
  bool awaits_only_a_sender() const override { return send_.done() && receive_.is_unmatched(); }

  // A replacement is copied into the buffer only after the send.
  bool is_receiving() const override {
    return replace_ ? !receive_.is_unmatched() && !done() : is_under_way(receive_);
  }

  std::optional<pml::Rank> awaited_source() const override {
    return receive_.is_unmatched() ? std::optional{incoming_.peer} : std::nullopt;
  }

  hang::WaitDescription wait_description() const override;

 private:
  void begin() override;
  base::Task<> run();

  MessageArgs outgoing_;
  MessageArgs incoming_;
  bool replace_;
  pml::Send send_;
  pml::Receive receive_;
  pml::Request outcome_;
};

// An operation that was over before it needed a request.
class FinishedRequest final : public Request {
 public:
  explicit FinishedRequest(const pml::Status& status)
      : Request{&outcome_, nullptr}, status_{status} {}

 private:
  void begin() override;

  pml::Status status_;
  pml::Request outcome_;
};

}  // namespace weft::mpi
