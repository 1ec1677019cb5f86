#include "mpi/rma/target_handler.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/log.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/copy/scratch.hpp"
#include "mpi/rma/wire.hpp"
#include "pml/pml.hpp"

namespace weft::rma {
namespace {

// Serves one origin. A command that fails still receives its messages and sends its replies, so
// that the two sides stay in step.
class OriginSession : base::Immovable {
 public:
  OriginSession(pml::Context& context, pml::Rank origin, const LocalRegions& local_regions,
                Control& control)
      : context_{context},
        origin_{origin},
        local_regions_{local_regions},
        control_{control},
        transfers_{context.pml().scheduler()} {}

  base::Task<> serve() {
    const datatype::Scratch batch = datatype::Scratch::on_host(batch_bytes);
    for (Opcode last = Opcode::confirm; last != Opcode::close;) {
      const pml::Status status = co_await context_.receive(batch.buffer(), origin_, batch_tag);
      unread_ = batch.buffer().span().first(status.bytes);
      while (!unread_.empty()) {
        const auto command = base::read_as<Command>(take(sizeof(Command)));
        last = command.opcode;
        if (command.bytes != 0) {
          co_await access(command);
        } else {
          co_await synchronize(command);
        }
      }
    }
  }

 private:
  base::Bytes take(std::size_t bytes) {
    return std::exchange(unread_, unread_.subspan(bytes)).first(bytes);
  }

  base::Task<> synchronize(const Command& command) {
    if (command.opcode == Opcode::lock) {
      EpochLock::LockRequest lock_request{control_.epoch_lock, command.lock_kind};
      co_await lock_request.take();
      grant_ = lock_request.grant();
      co_return;
    }
    co_await base::until_peers([this] { return transfers_.empty(); });
    if (command.opcode == Opcode::unlock) {
      control_.epoch_lock.release(grant_);
    } else if (command.opcode == Opcode::complete) {
      control_.completions.fetch_add(1, std::memory_order_release);
    } else {
      co_await confirm();
    }
  }

  base::Task<> confirm() {
    ErrorReply error_reply;
    Buffer reply;
    const base::FirstError failure = transfers_.take_failure();
    if (const base::Error* error = failure.error()) {
      error_reply = {.code = error->code()};
      std::string_view{error->what()}.copy(error_reply.cause.data(), error_reply.cause.size() - 1);
      reply = Buffer::on_host(base::bytes_of(error_reply));
    }
    co_await context_.send(reply, origin_, reply_tag);
  }

  base::Task<> access(const Command& command) {
    Buffer target_buffer{.address = command.address, .bytes = command.bytes};
    if (command.layout_bytes != 0) {
      target_buffer.layout = co_await take_layout(command.layout_bytes);
    }
    target_buffer = located(std::move(target_buffer), command);
    const bool has_data = command.opcode == Opcode::put || command.accumulate.takes_operand();
    const Buffer data =
        Buffer::on_host(take(has_data && command.data_is_inline ? command.bytes : 0));

    if (command.opcode == Opcode::get) {
      transfers_.start(context_.send(target_buffer, origin_, reply_tag));
    } else if (command.opcode == Opcode::accumulate) {
      co_await accumulate(command, target_buffer, data);
    } else if (!command.data_is_inline) {
      transfers_.start(receive_payload(target_buffer));
    } else if (target_buffer.device != nullptr) {
      transfers_.start(datatype::write_bytes(target_buffer, data.span()));
    } else if (target_buffer.bytes != 0) {
      datatype::copy_on_host(target_buffer, data);
    }
  }

  base::Task<std::shared_ptr<const datatype::Layout>> take_layout(std::size_t bytes) {
    if (bytes <= inline_layout_bytes) {
      co_return rebuild(take(bytes));
    }
    const datatype::Scratch description = datatype::Scratch::on_host(bytes);
    co_await receive_payload(description.buffer());
    co_return rebuild(description.buffer().span());
  }

  // Empty if the buffer is outside the window.
  Buffer located(Buffer target_buffer, const Command& command) {
    try {
      return local_regions_.locate(std::move(target_buffer));
    } catch (const base::Error& error) {
      if (command.opcode != Opcode::get && !command.fetches) {
        transfers_.record(error);
      }
      return {};
    }
  }

  // An empty buffer drops the message.
  base::Task<> receive_payload(Buffer into) {
    pml::Receive receive;
    context_.start_receive(receive, into, origin_, payload_tag);
    co_await receive.settled();
    if (into.bytes != 0) {
      receive.throw_if_failed();
    }
  }

  base::Task<> accumulate(const Command& command, const Buffer& target_buffer,
                          const Buffer& inline_data) {
    const std::size_t step = command.accumulate.step_bytes(command.device_steps);
    for (std::size_t done = 0; done < command.bytes; done += step) {
      const std::size_t bytes = std::min(step, command.bytes - done);
      const Buffer part =
          target_buffer.bytes == 0 ? target_buffer : target_buffer.slice(done, bytes);
      co_await accumulate_step(command, part, inline_data);
    }
  }

  // With an empty target buffer, the operand is dropped and the reply is empty.
  base::Task<> accumulate_step(const Command& command, const Buffer& target_buffer,
                               const Buffer& inline_data) {
    datatype::Scratch operand;
    datatype::Scratch result;
    if (command.fetches && target_buffer.bytes != 0) {
      result = scratch_for(target_buffer);
    }
    if (!command.data_is_inline && target_buffer.bytes != 0) {
      operand = scratch_for(target_buffer);
    }
    Operands operands{command.data_is_inline ? inline_data : operand.buffer(), result.buffer()};
    try {
      if (!command.data_is_inline) {
        co_await receive_payload(operands.operand);
      }
      co_await apply(command.accumulate, operands, target_buffer, control_.spin_lock);
    } catch (...) {
      transfers_.record(base::current_error());
      operands.result = {};
    }
    if (command.fetches) {
      transfers_.start(send_result(std::move(result), operands.result));
    }
  }

  static datatype::Scratch scratch_for(const Buffer& target_buffer) {
    return datatype::Scratch::like(target_buffer, target_buffer.bytes);
  }

  base::Task<> send_result(datatype::Scratch /*owner*/, Buffer result) {
    co_await context_.send(result, origin_, reply_tag);
  }

  pml::Context& context_;
  pml::Rank origin_;
  const LocalRegions& local_regions_;
  Control& control_;
  EpochLock::Grant grant_;
  PendingOperations transfers_;  // Puts and gets run side by side, since MPI does not order them.
  base::Bytes unread_;
};

}  // namespace

TargetHandler::TargetHandler(pml::Context& context, const LocalRegions& local_regions,
                             Control& control)
    : context_{context},
      local_regions_{local_regions},
      control_{control},
      tasks_{context.pml().scheduler()} {
  tasks_.start(accept_origins());
}

void TargetHandler::stop(pml::Progress& progress) {
  open_receive_.cancel();
  tasks_.wait(progress);
}

base::Task<> TargetHandler::accept_origins() {
  while (true) {
    context_.start_receive(open_receive_, {}, pml::any_source, open_tag);
    co_await open_receive_;
    if (open_receive_.status.cancelled) {
      co_return;
    }
    tasks_.start(serve(open_receive_.status.source));
  }
}

base::Task<> TargetHandler::serve(pml::Rank origin) {
  OriginSession session{context_, origin, local_regions_, control_};
  try {
    co_await session.serve();
  } catch (...) {
    // The origin would wait for ever, and no call of this rank's can be told.
    base::end_process(base::format("a window cannot serve rank {} any more: {}", origin,
                                   base::current_error().what()));
  }
}

}  // namespace weft::rma
