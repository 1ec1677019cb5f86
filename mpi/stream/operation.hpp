// One enqueued send, receive or collective: what its stream copies, and what the host does between.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "base/ref.hpp"
#include "datatype/buffer.hpp"
#include "diag/hang/wait_description.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/stream/links.hpp"
#include "mpi/stream/staging.hpp"
#include "mpi/stream/user_stream.hpp"
#include "pml/request.hpp"

namespace weft::stream {

class Script;

// A buffer of the program's, and the host memory that takes its place in messages. Host memory
// stands in for itself.
struct StandIn {
  datatype::Buffer original;
  datatype::Buffer on_host;

  StandIn slice(std::size_t start, std::size_t bytes) const {
    return {original.slice(start, bytes), on_host.slice(start, bytes)};
  }
};

// A send or receive that goes over a link, which it holds.
struct DirectMessage : base::Immovable {
  DirectMessage(std::shared_ptr<Links> over, const mpi::MessageArgs& transfer, bool is_send)
      : links{std::move(over)}, sending{is_send}, handover{links->claim(transfer, sending)} {}
  ~DirectMessage() { links->release(handover, sending); }

  std::shared_ptr<Links> links;
  bool sending;
  Handover handover;
};

struct Operation : base::Immovable {
  // It belongs to the MPI call that is running.
  Operation(mpi::Communicator& comm, const std::shared_ptr<Script>& in_script);
  ~Operation() { give_back_blocks(); }

  StandIn stand_in_for(const datatype::Buffer& buffer);

  // The stream copies these bytes to the host before the work, or back from it afterwards.
  void reads(const StandIn& buffer);
  void writes(const StandIn& buffer);

  // As writes(), but only as many bytes as the work's status counts.
  void receives(const StandIn& buffer);

  // To its script, which alone knows when steps before this one have ceased to use it.
  void give_back_blocks();

  // Does the work once. It leaves any error in `outcome`.
  static base::Task<> perform(std::shared_ptr<Operation> operation);

  base::Ref<mpi::Communicator> communicator;
  std::weak_ptr<Script> script;
  std::shared_ptr<Staging> staging;
  const char* call;

  // An operation has one of these two, unless its peer is MPI_PROC_NULL. The work touches host
  // memory only, and so needs no CUDA call.
  std::optional<DirectMessage> direct;
  std::function<base::Task<>(pml::Status&)> work;
  pml::Request outcome;
  MPI_Status* status = MPI_STATUS_IGNORE;

  // For the report of a long wait.
  std::function<hang::WaitDescription(mpi::Communicator&)> describe;

  // Whether the work may begin before the stream gets to it, as a receive into a stand-in may.
  bool may_start_early = false;

  // An ordinary wait has taken it over, and reports its outcome.
  bool is_awaited_on_host = false;

  std::vector<Crossing> downloads;
  std::vector<Crossing> uploads;

 private:
  std::byte* stage(std::size_t bytes);
  void add_crossing(const StandIn& buffer, bool is_download);

  std::vector<gpu::Block> blocks_;
  std::size_t* arrived_ = nullptr;
};

using SharedOperation = std::shared_ptr<Operation>;

}  // namespace weft::stream
