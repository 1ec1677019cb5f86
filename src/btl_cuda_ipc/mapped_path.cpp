#include "btl_cuda_ipc/mapped_path.hpp"

#include <array>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "datatype/copy.hpp"
#include "datatype/kernels.hpp"
#include "gpu/context.hpp"

namespace weft::btl_cuda_ipc {
namespace {

using datatype::Buffer;

// A kernel starts about 1 us sooner than a copy engine, which leaves the multiprocessors to the
// program: weft-bench latency --buffers device, under MPS.
constexpr std::size_t largest_kernel_copy = 16 * base::mebibyte;

base::Task<> copy_on_device(Buffer to, Buffer from) {
  gpu::Context& context = *to.device;
  context.residency().note_device_work();
  if (!to.contiguous() || to.bytes > largest_kernel_copy) {
    co_await datatype::copy(to, from);
    co_return;
  }
  gpu::Stream& stream = context.stream(gpu::Lane::on_device);
  const std::array copies{datatype::DeviceCopy{to.address, from.address, to.bytes}};
  datatype::enqueue_copies(stream, copies);
  co_await stream.finish();
}

}  // namespace

// The sender's side of an offer. Only the sender makes sense of these addresses.
struct MappedPath::Loan {
  std::byte* address;
  gpu::Context* context;
  base::Completion* released;
};

struct MappedPath::MappedHeader {
  static constexpr auto kind = btl::PacketKind::ipc_mapped;
  IpcKey source;
  Loan loan;
  base::Nanoseconds resident_since;
  Enclosure offered;
};

struct MappedPath::PushHeader {
  static constexpr auto kind = btl::PacketKind::ipc_push;
  IpcKey destination;
  std::uint64_t bytes;
  Loan loan;
  std::optional<bool>* outcome;
};

struct MappedPath::PushedHeader {
  static constexpr auto kind = btl::PacketKind::ipc_pushed;
  std::optional<bool>* outcome;
  bool pushed;
};

struct MappedPath::ReleaseHeader {
  static constexpr auto kind = btl::PacketKind::ipc_release;
  Loan loan;
};

class MappedPath::MappedOffer final : public btl::Offer {
 public:
  MappedOffer(MappedPath& path, Peer sender, const MappedHeader& header)
      : path_{path}, sender_{sender}, header_{header} {}

  ~MappedOffer() override { path_.carrier_.send(sender_, ReleaseHeader{header_.loan}); }

  std::optional<profile::Path> own_path() const override { return profile::Path::ipc; }

  base::Task<bool> fetch(Buffer destination) override {
    if (destination.device == nullptr) {
      co_return false;
    }
    gpu::Context& context = *destination.device;
    path_.peer_gpus_.note_receiving(sender_, context);
    if (sender_has_the_gpu(context)) {
      if (co_await ask_for_push(destination)) {
        co_return true;
      }
    }
    const btl::Attachment source = path_.imports_.attach(sender_, header_.source, context);
    if (!source) {
      co_return false;
    }
    const Buffer mapped{source.get(), destination.bytes, &context};
    co_await copy_on_device(destination, mapped);
    co_return true;
  }

 private:
  bool sender_has_the_gpu(gpu::Context& context) const {
    return context.takes_turns() && context.uuid() == header_.source.gpu &&
           header_.resident_since > context.residency().since();
  }

  base::Task<bool> ask_for_push(const Buffer& destination) {
    const std::optional<IpcKey> key = path_.exports_.expose(destination);
    if (!key) {
      co_return false;
    }
    std::optional<bool> pushed;
    path_.carrier_.send(sender_, PushHeader{*key, destination.bytes, header_.loan, &pushed});
    co_await base::until([&] { return pushed.has_value(); });
    destination.device->residency().note_return();
    co_return pushed == true;
  }

  MappedPath& path_;
  Peer sender_;
  MappedHeader header_;
};

MappedPath::MappedPath(const Carrier& carrier, Exports& exports, Imports& imports,
                       PeerGpus& peer_gpus)
    : carrier_{carrier}, exports_{exports}, imports_{imports}, peer_gpus_{peer_gpus} {
  carrier_.dispatcher.on(*this, &MappedPath::on_mapped);
  carrier_.dispatcher.on(*this, &MappedPath::on_push);
  carrier_.dispatcher.on(*this, &MappedPath::on_pushed);
  carrier_.dispatcher.on(*this, &MappedPath::on_release);
}

bool MappedPath::offer(Peer peer, btl::Header header, const Buffer& payload,
                       base::Completion& released) {
  const std::optional<IpcKey> key = exports_.expose(payload);
  if (!key) {
    return false;
  }
  const Loan loan{payload.address, payload.device, &released};
  carrier_.send(peer,
                MappedHeader{*key, loan, payload.device->residency().since(), Enclosure{header}});
  return true;
}

void MappedPath::on_mapped(const MappedHeader& header, btl::Packet& packet) {
  header.offered.deliver(carrier_.dispatcher, packet.source,
                         std::make_unique<MappedOffer>(*this, packet.source, header));
}

void MappedPath::on_push(const PushHeader& header, btl::Packet& packet) {
  carrier_.scheduler.detach(push(packet.source, header));
}

base::Task<> MappedPath::push(Peer receiver, PushHeader request) {
  const Loan& loan = request.loan;
  bool pushed = false;
  try {
    if (const auto destination = imports_.attach(receiver, request.destination, *loan.context)) {
      const Buffer to{destination.get(), request.bytes, loan.context};
      const Buffer from{loan.address, request.bytes, loan.context};
      co_await copy_on_device(to, from);
      pushed = true;
    }
  } catch (...) {
    loan.released->set_error(base::current_error());
  }
  carrier_.send(receiver, PushedHeader{request.outcome, pushed});
}

void MappedPath::on_pushed(const PushedHeader& header, btl::Packet& /*packet*/) {
  *header.outcome = header.pushed;
}

void MappedPath::on_release(const ReleaseHeader& header, btl::Packet& /*packet*/) {
  header.loan.context->residency().note_return();
  header.loan.released->finish();
}

}  // namespace weft::btl_cuda_ipc
