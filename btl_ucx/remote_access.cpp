#include "btl_ucx/remote_access.hpp"

#include <cstdint>
#include <vector>

namespace weft::btl_ucx {
namespace {

class MappedMemory final : public btl::Registration {
 public:
  MappedMemory(const Worker& worker, ucp_mem_h handle) : worker_{worker}, handle_{handle} {}
  ~MappedMemory() override { worker_.ucx().mem_unmap(worker_.context(), handle_); }

  bool pack_key() {
    void* packed = nullptr;
    std::size_t bytes = 0;
    if (worker_.ucx().rkey_pack(worker_.context(), handle_, &packed, &bytes) != UCS_OK) {
      return false;
    }
    const std::unique_ptr<void, decltype(Library::rkey_buffer_release)> owner{
        packed, worker_.ucx().rkey_buffer_release};
    const auto* first = static_cast<const std::byte*>(packed);
    key_.assign(first, first + bytes);
    return true;
  }

  base::Bytes key() const override { return key_; }

 private:
  const Worker& worker_;
  ucp_mem_h handle_;
  std::vector<std::byte> key_;
};

ucp_atomic_op_t opcode_of(btl::Atomic::Kind kind) {
  using enum btl::Atomic::Kind;
  switch (kind) {
    case add:
      return UCP_ATOMIC_OP_ADD;
    case swap:
      return UCP_ATOMIC_OP_SWAP;
    case compare_and_swap:
      break;
  }
  return UCP_ATOMIC_OP_CSWAP;
}

std::uint64_t number_of(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

class UnpackedKey final : public btl::RemoteRegion {
 public:
  UnpackedKey(WorkerState& state, ucp_ep_h endpoint, ucp_rkey_h key)
      : ucx_{state.worker.ucx()}, operations_{state.operations}, endpoint_{endpoint}, key_{key} {}

  ~UnpackedKey() override { ucx_.rkey_destroy(key_); }

  base::Task<> put(std::byte* to, base::Bytes from) override {
    return perform([=, this](ucp_request_param_t& parameters) {
      return ucx_.put(endpoint_, from.data(), from.size(), number_of(to), key_, &parameters);
    });
  }

  base::Task<> get(base::MutableBytes to, const std::byte* from) override {
    return perform([=, this](ucp_request_param_t& parameters) {
      return ucx_.get(endpoint_, to.data(), to.size(), number_of(from), key_, &parameters);
    });
  }

  base::Task<> flush() override {
    return perform(
        [this](ucp_request_param_t& parameters) { return ucx_.ep_flush(endpoint_, &parameters); });
  }

  // A narrow word is the front of each integer, since every supported CPU is little-endian.
  base::Task<std::uint64_t> apply(btl::Atomic atomic, std::byte* word) override {
    // To compare and swap, UCX takes the new value from the place where it leaves the old one.
    const bool compares = atomic.kind == btl::Atomic::Kind::compare_and_swap;
    const std::uint64_t argument = compares ? atomic.expected : atomic.operand;
    std::uint64_t reply = compares ? atomic.operand : 0;
    const auto post = [&](ucp_request_param_t& parameters) {
      parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
      parameters.datatype = ucp_dt_make_contig(atomic.width);
      parameters.reply_buffer = &reply;
      return ucx_.atomic(endpoint_, opcode_of(atomic.kind), &argument, 1, number_of(word), key_,
                         &parameters);
    };
    co_await perform(post);
    co_return reply;
  }

 private:
  template <class Post>
  base::Task<> perform(Post post) {
    base::Completion ended;
    auto operation = std::make_unique<Operation>(operations_, nullptr, &ended);
    ucp_request_param_t parameters = operation->for_send();
    ucs_status_ptr_t result = post(parameters);
    if (result != nullptr) {
      operations_.track(std::move(operation), result);
      co_await ended;
    }
  }

  const Library& ucx_;
  Operations& operations_;
  ucp_ep_h endpoint_;
  ucp_rkey_h key_;
};

}  // namespace

std::unique_ptr<btl::Registration> RemoteAccess::expose(base::MutableBytes memory) {
  const Worker& worker = state_.worker;
  const ucp_mem_map_params_t parameters{.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                      UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                        .address = memory.data(),
                                        .length = memory.size(),
                                        .memory_type = UCS_MEMORY_TYPE_HOST};
  ucp_mem_h handle = nullptr;
  if (worker.ucx().mem_map(worker.context(), &parameters, &handle) != UCS_OK) {
    return nullptr;
  }
  auto mapped = std::make_unique<MappedMemory>(worker, handle);
  return mapped->pack_key() ? std::move(mapped) : nullptr;
}

std::unique_ptr<btl::RemoteRegion> RemoteAccess::unpack_rkey(btl::Peer owner, base::Bytes key) {
  const Endpoint& endpoint = endpoint_to_(owner);
  ucp_rkey_h unpacked = nullptr;
  if (endpoint.has_failed() ||
      state_.worker.ucx().rkey_unpack(endpoint.handle(), key.data(), &unpacked) != UCS_OK) {
    return nullptr;
  }
  return std::make_unique<UnpackedKey>(state_, endpoint.handle(), unpacked);
}

}  // namespace weft::btl_ucx
