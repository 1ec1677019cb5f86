#include "rma/server.hpp"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "datatype/copy.hpp"
#include "datatype/scratch.hpp"
#include "pml/messenger.hpp"
#include "rma/wire.hpp"

namespace weft::rma {
namespace {

// The conversation with one origin. A command that fails still takes its messages and gives its
// replies, so that the two sides stay in step.
class Clerk : base::Immovable {
 public:
  Clerk(pml::Context& context, pml::Rank origin, const Exposure& exposure, Control& control)
      : context_{context},
        origin_{origin},
        exposure_{exposure},
        control_{control},
        transfers_{context.messenger().scheduler()} {}

  base::Task<> serve() {
    const datatype::Scratch batch = datatype::Scratch::on_host(batch_bytes);
    for (Verb last = Verb::confirm; last != Verb::goodbye;) {
      const pml::Status status = co_await context_.receive(batch.buffer(), origin_, batch_tag);
      unread_ = batch.buffer().span().first(status.bytes);
      while (!unread_.empty()) {
        const auto command = base::read_as<Command>(take(sizeof(Command)));
        last = command.verb;
        if (command.bytes != 0) {
          co_await access(command);
        } else {
          co_await synchronise(command);
        }
      }
    }
  }

 private:
  base::Bytes take(std::size_t bytes) {
    return std::exchange(unread_, unread_.subspan(bytes)).first(bytes);
  }

  base::Task<> synchronise(const Command& command) {
    if (command.verb == Verb::lock) {
      EpochLock::Claim claim{control_.epoch_lock, command.lock_kind};
      co_await claim.take();
      hold_ = claim.hold();
      co_return;
    }
    co_await base::until_peers([this] { return transfers_.empty(); });
    if (command.verb == Verb::unlock) {
      control_.epoch_lock.release(hold_);
    } else if (command.verb == Verb::complete) {
      control_.completions.fetch_add(1, std::memory_order_release);
    } else {
      co_await confirm();
    }
  }

  base::Task<> confirm() {
    Refusal refusal;
    Buffer reply;
    const base::Failure failure = transfers_.take_failure();
    if (const base::Error* error = failure.error()) {
      refusal = {.code = error->code()};
      std::string_view{error->what()}.copy(refusal.cause.data(), refusal.cause.size() - 1);
      reply = Buffer::on_host(base::bytes_of(refusal));
    }
    co_await context_.send(reply, origin_, reply_tag);
  }

  base::Task<> access(const Command& command) {
    Buffer place{.address = command.address, .bytes = command.bytes};
    if (command.layout_bytes != 0) {
      place.layout = co_await take_layout(command.layout_bytes);
    }
    place = located(std::move(place), command);
    const bool has_data = command.verb == Verb::put || command.update.takes_operand();
    const Buffer data =
        Buffer::on_host(take(has_data && command.data_is_inline ? command.bytes : 0));

    if (command.verb == Verb::get) {
      transfers_.start(context_.send(place, origin_, reply_tag));
    } else if (command.verb == Verb::update) {
      co_await update(command, place, data);
    } else if (!command.data_is_inline) {
      transfers_.start(receive_enclosure(place));
    } else if (place.device != nullptr) {
      transfers_.start(upload(place, data.span()));
    } else if (place.bytes != 0) {
      datatype::copy_on_host(place, data);
    }
  }

  base::Task<std::shared_ptr<const datatype::Layout>> take_layout(std::size_t bytes) {
    if (bytes <= inline_layout_bytes) {
      co_return rebuild(take(bytes));
    }
    const datatype::Scratch description = datatype::Scratch::on_host(bytes);
    co_await receive_enclosure(description.buffer());
    co_return rebuild(description.buffer().span());
  }

  // Empty if the window has no such place.
  Buffer located(Buffer place, const Command& command) {
    try {
      return exposure_.locate(std::move(place));
    } catch (const base::Error& error) {
      if (command.verb != Verb::get && !command.fetches) {
        transfers_.record(error);
      }
      return {};
    }
  }

  // An empty buffer drops the message.
  base::Task<> receive_enclosure(Buffer into) {
    pml::Receive receive;
    context_.start_receive(receive, into, origin_, enclosure_tag);
    co_await receive.settled();
    if (into.bytes != 0) {
      receive.throw_if_failed();
    }
  }

  // The batch is not kept, so the data is copied before the first suspension.
  static base::Task<> upload(Buffer place, base::Bytes data) {
    const datatype::Scratch staging = datatype::Scratch::on_host_for(place, data.size());
    base::copy_bytes(staging.buffer().address, data);
    co_await datatype::copy(place, staging.buffer());
  }

  base::Task<> update(const Command& command, const Buffer& place, const Buffer& inline_data) {
    const std::size_t step = command.update.step_bytes(command.device_steps);
    for (std::size_t done = 0; done < command.bytes; done += step) {
      const std::size_t bytes = std::min(step, command.bytes - done);
      const Buffer part = place.bytes == 0 ? place : place.slice(done, bytes);
      co_await update_step(command, part, inline_data);
    }
  }

  // With an empty place, the operand is dropped and the reply is empty.
  base::Task<> update_step(const Command& command, const Buffer& place, const Buffer& inline_data) {
    datatype::Scratch operand;
    datatype::Scratch result;
    if (command.fetches && place.bytes != 0) {
      result = scratch_for(place);
    }
    if (!command.data_is_inline && place.bytes != 0) {
      operand = scratch_for(place);
    }
    Operands operands{command.data_is_inline ? inline_data : operand.buffer(), result.buffer()};
    try {
      if (!command.data_is_inline) {
        co_await receive_enclosure(operands.operand);
      }
      co_await apply(command.update, operands, place, control_.latch);
    } catch (...) {
      transfers_.record(base::current_error());
      operands.result = {};
    }
    if (command.fetches) {
      transfers_.start(send_result(std::move(result), operands.result));
    }
  }

  static datatype::Scratch scratch_for(const Buffer& place) {
    return datatype::Scratch::beside(place, place.bytes);
  }

  base::Task<> send_result(datatype::Scratch /*owner*/, Buffer result) {
    co_await context_.send(result, origin_, reply_tag);
  }

  pml::Context& context_;
  pml::Rank origin_;
  const Exposure& exposure_;
  Control& control_;
  EpochLock::Hold hold_;
  Backlog transfers_;  // Puts and gets run side by side, since MPI does not order them.
  base::Bytes unread_;
};

}  // namespace

Server::Server(pml::Context& context, const Exposure& exposure, Control& control)
    : context_{context},
      exposure_{exposure},
      control_{control},
      tasks_{context.messenger().scheduler()} {
  tasks_.start(greet_origins());
}

void Server::stop(pml::Progress& progress) {
  greeting_.cancel();
  tasks_.wait(progress);
}

base::Task<> Server::greet_origins() {
  while (true) {
    context_.start_receive(greeting_, {}, pml::any_source, greeting_tag);
    co_await greeting_;
    if (greeting_.status.cancelled) {
      co_return;
    }
    tasks_.start(serve(greeting_.status.source));
  }
}

base::Task<> Server::serve(pml::Rank origin) {
  Clerk clerk{context_, origin, exposure_, control_};
  try {
    co_await clerk.serve();
  } catch (...) {
    // The origin would wait for ever, and no call of this rank's can be told.
    base::end_process(base::format("a window cannot serve rank {} any more: {}", origin,
                                   base::current_error().what()));
  }
}

}  // namespace weft::rma
