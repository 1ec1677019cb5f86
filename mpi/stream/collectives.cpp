#include "mpi/stream/collectives.hpp"

#include <memory>

#include "base/error.hpp"
#include "base/ref.hpp"
#include "mpi/stream/streams.hpp"

namespace weft::stream {
namespace {

using datatype::Buffer;

class EnqueuedCollective {
 public:
  explicit EnqueuedCollective(mpi::Communicator& communicator)
      : binding_{Binding::of(communicator)},
        queue_{binding_.queue()},
        operation_{queue_->new_operation(communicator)} {}

  Operation* operator->() const { return operation_.get(); }

  // What takes the place of the send buffer. In place, the collective reads `in_place` instead.
  Input input(const Input& send, const StandIn& in_place) const {
    if (!send) {
      operation_->reads(in_place);
      return coll::in_place;
    }
    const StandIn input = operation_->stand_in_for(*send);
    operation_->reads(input);
    return input.on_host;
  }

  // Each run makes a call of its own, so a rank may replay a graph where another enqueues anew.
  // They come one at a time and in the same order everywhere, as blocking calls do.
  template <class Collective, class... Arguments>
  void enqueue(Collective collective, Arguments... arguments) const {
    operation_->work = [=, ranks = base::Ref{binding_.for_collectives()}](pml::Status& /*status*/) {
      return collective(coll::Call{ranks->team(), coll::Form::blocking}, arguments...);
    };
    operation_->describe = [](mpi::Communicator& on) {
      return hang::WaitDescription{base::format("a collective on {}", on.label())};
    };
    queue_->start(operation_);
    queue_->wait({operation_});
  }

 private:
  const Binding& binding_;
  std::shared_ptr<Queue> queue_;
  SharedOperation operation_;
};

void refuse_users_operator(const datatype::Reducer& reducer) {
  if (reducer.is_user()) {
    base::fail(MPI_ERR_OP,
               "an enqueued reduction takes only predefined operators, because it runs on Weft's "
               "own thread");
  }
}

}  // namespace

void bcast(mpi::Communicator& communicator, const Buffer& data, pml::Rank root, bool is_root) {
  const EnqueuedCollective call{communicator};
  const StandIn buffer = call->stand_in_for(data);
  if (is_root) {
    call->reads(buffer);
  } else {
    call->writes(buffer);
  }
  call.enqueue(coll::bcast, buffer.on_host, root);
}

void allgather(mpi::Communicator& communicator, const Input& send, const Buffer& receive) {
  const EnqueuedCollective call{communicator};
  const StandIn output = call->stand_in_for(receive);
  const std::size_t block = receive.bytes / communicator.size();
  call->writes(output);
  call.enqueue(coll::allgather, call.input(send, output.slice(communicator.rank() * block, block)),
               output.on_host);
}

void alltoall(mpi::Communicator& communicator, const Input& send, const Buffer& receive) {
  const EnqueuedCollective call{communicator};
  const StandIn output = call->stand_in_for(receive);
  call->writes(output);
  call.enqueue(coll::alltoall, call.input(send, output), output.on_host);
}

void allreduce(mpi::Communicator& communicator, const Input& send, const Buffer& receive,
               const datatype::Reducer& reducer) {
  refuse_users_operator(reducer);
  const Binding& binding = Binding::of(communicator);
  if (binding.links() && binding.links()->carries(reducer, receive.bytes)) {
    binding.queue()->allreduce_directly(binding.links(), send.value_or(receive), receive, reducer);
    return;
  }
  const EnqueuedCollective call{communicator};
  const StandIn output = call->stand_in_for(receive);
  call->writes(output);
  call.enqueue(coll::allreduce, call.input(send, output), output.on_host, reducer);
}

void reduce_scatter_block(mpi::Communicator& communicator, const Input& send, const Buffer& receive,
                          const datatype::Reducer& reducer) {
  refuse_users_operator(reducer);
  const EnqueuedCollective call{communicator};
  const StandIn output = call->stand_in_for(receive);
  call->writes(send ? output : output.slice(0, receive.bytes / communicator.size()));
  call.enqueue(coll::reduce_scatter_block, call.input(send, output), output.on_host, reducer);
}

}  // namespace weft::stream
