#include "btl_cuda_ipc/mapped_path.hpp"

#include <memory>
#include <utility>

#include "base/error.hpp"
#include "gpu/context.hpp"

namespace weft::btl_cuda_ipc {
namespace {

using datatype::Buffer;

bool sender_has_the_gpu(const Loan& loan, gpu::Context& context) {
  return context.is_time_sliced() && context.uuid() == loan.key.gpu &&
         loan.resident_since > context.last_active().since();
}

}  // namespace

struct MappedPath::MappedHeader {
  static constexpr auto kind = btl::PacketKind::ipc_mapped;
  Loan loan;
  InnerHeader inner_header;
};

struct MappedPath::PushHeader {
  static constexpr auto kind = btl::PacketKind::ipc_push;
  IpcKey destination;
  std::uint64_t bytes;
  Loan::Receipt receipt;
  std::optional<bool>* outcome;
};

struct MappedPath::PushedHeader {
  static constexpr auto kind = btl::PacketKind::ipc_pushed;
  std::optional<bool>* outcome;
  bool pushed;
};

struct MappedPath::ReleaseHeader {
  static constexpr auto kind = btl::PacketKind::ipc_release;
  Loan::Receipt receipt;
};

class MappedPath::MappedPayload final : public btl::RemotePayload {
 public:
  MappedPayload(MappedPath& path, Peer sender, const Loan& loan)
      : path_{path}, sender_{sender}, loan_{loan} {}

  ~MappedPayload() override { path_.control_.send(sender_, ReleaseHeader{loan_.receipt}); }

  std::optional<profile::Path> own_path() const override { return profile::Path::ipc; }

  base::Task<bool> get(Buffer destination) override {
    return path_.get(sender_, loan_, std::move(destination));
  }

 private:
  MappedPath& path_;
  Peer sender_;
  Loan loan_;
};

MappedPath::MappedPath(const ControlChannel& control, IpcExportCache& exports,
                       IpcImportCache& imports, PeerGpus& peer_gpus)
    : control_{control}, exports_{exports}, imports_{imports}, peer_gpus_{peer_gpus} {
  control_.dispatcher.on(*this, &MappedPath::on_mapped);
  control_.dispatcher.on(*this, &MappedPath::on_push);
  control_.dispatcher.on(*this, &MappedPath::on_pushed);
  control_.dispatcher.on(*this, &MappedPath::on_release);
}

bool MappedPath::send_rts(Peer peer, btl::Header header, const Buffer& payload,
                          base::Completion& released) {
  const std::optional<Loan> loan = lend(payload, released);
  if (loan) {
    control_.send(peer, MappedHeader{*loan, InnerHeader{header}});
  }
  return loan.has_value();
}

std::optional<Loan> MappedPath::lend(const Buffer& payload, base::Completion& released) {
  const std::optional<IpcKey> key = exports_.expose(payload);
  if (!key) {
    return std::nullopt;
  }
  return Loan{
      *key, {payload.address, payload.device, &released}, payload.device->last_active().since()};
}

base::Task<bool> MappedPath::get(Peer sender, const Loan& loan, Buffer destination) {
  if (destination.device == nullptr) {
    co_return false;
  }
  gpu::Context& context = *destination.device;
  peer_gpus_.note_receiving(sender, context);
  if (sender_has_the_gpu(loan, context)) {
    if (co_await ask_for_push(sender, loan, destination)) {
      co_return true;
    }
  }
  const btl::IpcMapping source = imports_.attach(sender, loan.key, context);
  if (!source) {
    co_return false;
  }
  const Buffer mapped{source.get(), destination.bytes, &context};
  co_await copier_.copy(destination, mapped);
  co_return true;
}

base::Task<bool> MappedPath::ask_for_push(Peer sender, const Loan& loan,
                                          const Buffer& destination) {
  const std::optional<IpcKey> key = exports_.expose(destination);
  if (!key) {
    co_return false;
  }
  std::optional<bool> pushed;
  control_.send(sender, PushHeader{*key, destination.bytes, loan.receipt, &pushed});
  co_await base::until([&] { return pushed.has_value(); });
  destination.device->last_active().note_return();
  co_return pushed == true;
}

void MappedPath::on_mapped(const MappedHeader& header, btl::Packet& packet) {
  header.inner_header.deliver(control_.dispatcher, packet.source,
                              std::make_unique<MappedPayload>(*this, packet.source, header.loan));
}

void MappedPath::on_push(const PushHeader& header, btl::Packet& packet) {
  control_.scheduler.detach(push(packet.source, header));
}

base::Task<> MappedPath::push(Peer receiver, PushHeader request) {
  const Loan::Receipt& lent = request.receipt;
  bool pushed = false;
  try {
    if (const auto destination = imports_.attach(receiver, request.destination, *lent.context)) {
      const Buffer to{destination.get(), request.bytes, lent.context};
      const Buffer from{lent.address, request.bytes, lent.context};
      co_await copier_.copy(to, from);
      pushed = true;
    }
  } catch (...) {
    lent.released->set_error(base::current_error());
  }
  control_.send(receiver, PushedHeader{request.outcome, pushed});
}

void MappedPath::on_pushed(const PushedHeader& header, btl::Packet& /*packet*/) {
  *header.outcome = header.pushed;
}

void MappedPath::on_release(const ReleaseHeader& header, btl::Packet& /*packet*/) {
  header.receipt.context->last_active().note_return();
  header.receipt.released->finish();
}

}  // namespace weft::btl_cuda_ipc
