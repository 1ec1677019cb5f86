// The fake driver is strict about devices, contexts, memory and IPC. There are four devices.
#include <unistd.h>

#include <array>
#include <cstring>
#include <string>

#include "gpu/child.hpp"
#include "gpu/driver_helpers.hpp"
#include "support/catch.hpp"

namespace weft::test {
namespace {

constexpr std::size_t page = 4096;

// Lets the OS do the reading, so that a fault is an error code.
bool host_can_read(const void* address) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const base::Descriptor reader{ends[0]};
  const base::Descriptor writer{ends[1]};
  return write(writer.number(), address, 1) == 1;
}

CUipcMemHandle handle_of(CUdeviceptr address) {
  CUipcMemHandle handle{};
  CUDA(cuIpcGetMemHandle)(&handle, address);
  return handle;
}

CUresult open_handle(CUdeviceptr& address, const CUipcMemHandle& handle) {
  return CUDA(cuIpcOpenMemHandle).attempt(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

std::array<char, 16> uuid_of(int device) {
  CUuuid uuid{};
  driver_call<CUresult(CUuuid*, CUdevice)>("cuDeviceGetUuid_v2")(&uuid, device);
  return base::read_as<std::array<char, 16>>(base::bytes_of(uuid));
}

TEST_CASE("child: before cuInit", "[.]") {
  CUcontext context = nullptr;
  CHECK(CUDA(cuCtxGetCurrent).attempt(&context) == CUDA_ERROR_NOT_INITIALIZED);
  CHECK(CUDA(cuPointerGetAttributes).attempt(0, nullptr, nullptr, 0) == CUDA_ERROR_NOT_INITIALIZED);
  CHECK(CUDA(cuDevicePrimaryCtxRetain).attempt(&context, 0) == CUDA_ERROR_NOT_INITIALIZED);
}

TEST_CASE("the fake refuses calls before cuInit") {
  CHECK(Child{"child: before cuInit"}.failure() == "");
}

TEST_CASE("child: tell the devices", "[.]") {
  REQUIRE(device_count() == 2);
  ChildSocket::to_parent().send(std::array{uuid_of(0), uuid_of(1)});
}

TEST_CASE("CUDA_VISIBLE_DEVICES renumbers the fake's devices, which keep their UUIDs") {
  REQUIRE(device_count() == 4);
  const std::string list =
      GENERATE("3,1", "3,1,9,0", "GPU-fafafafa-fafa-fafa-fafa-fafafafafa03,1,nonsense");
  Child child{"child: tell the devices", {"CUDA_VISIBLE_DEVICES=" + list}};
  const std::array expected{uuid_of(3), uuid_of(1)};
  CHECK(child.child_socket().receive<std::remove_const_t<decltype(expected)>>() == expected);
  CHECK(uuid_of(3) != uuid_of(1));
  CHECK(child.failure() == "");
}

TEST_CASE("a device test fails when it gets no device") {
  Child child{"child: tell the devices", {"CUDA_VISIBLE_DEVICES="}};
  CHECK(mentions(child.failure(), "cuInit failed: CUDA_ERROR_NO_DEVICE"));
}

TEST_CASE("only some of the fake's devices are peers") {
  REQUIRE(device_count() == 4);
  const auto are_peers = [](int one, int other) {
    int can = 0;
    CUDA(cuDeviceCanAccessPeer)(&can, one, other);
    return can != 0;
  };
  CHECK(are_peers(0, 1));
  CHECK(are_peers(3, 2));
  CHECK_FALSE(are_peers(1, 2));
  CHECK_FALSE(are_peers(0, 0));
}

TEST_CASE(
    "the host cannot read the fake's device memory, and each kind is described as CUDA does") {
  using enum MemoryKind;
  const MemoryKind kind = GENERATE(from_range(memory_kinds()));
  CAPTURE(kind);
  const Memory memory{kind, 100, {.device = 2}};
  const void* address = memory.data();
  const bool on_host = kind == host || kind == pinned;
  const bool has_context = kind == pinned || kind == managed || kind == device;

  CHECK(host_can_read(address) == (on_host || kind == managed));
  CHECK((pointer_attribute<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
         CU_MEMORYTYPE_DEVICE) == (!on_host && kind != vmm_on_host));
  CHECK(pointer_attribute<CUcontext>(CU_POINTER_ATTRIBUTE_CONTEXT, address) ==
        (has_context ? primary_context(2) : nullptr));
  CHECK(pointer_attribute<int>(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) ==
        (kind == host || kind == vmm_on_host ? 0 : 2));
  CHECK((buffer_id(address) == 0) == (kind == host));

  const OnDevice scope{2};
  const auto start = pointer_attribute<CUdeviceptr>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address);
  CUipcMemHandle handle{};
  CHECK((CUDA(cuIpcGetMemHandle).attempt(&handle, start) == CUDA_SUCCESS) == (kind == device));
}

TEST_CASE("the fake needs a current context to allocate") {
  REQUIRE(device_count() == 4);
  CUdeviceptr address = 0;
  CHECK(CUDA(cuMemAlloc).attempt(&address, 1) == CUDA_ERROR_INVALID_CONTEXT);
  CHECK(CUDA(cuMemHostRegister).attempt(&address, 1, 0) == CUDA_ERROR_INVALID_CONTEXT);
}

TEST_CASE("the fake reuses addresses and handles, but never a buffer id") {
  const OnDevice scope{0};
  const CUdeviceptr first = allocate(page);
  const std::uint64_t first_id = buffer_id(byte_pointer(first));
  const CUipcMemHandle first_handle = handle_of(first);
  CUDA(cuMemFree)(first);

  const CUdeviceptr second = allocate(page);
  const CUipcMemHandle second_handle = handle_of(second);
  CHECK(second == first);
  CHECK(std::memcmp(&first_handle, &second_handle, sizeof first_handle) == 0);
  CHECK(buffer_id(byte_pointer(second)) != first_id);
  CUDA(cuMemFree)(second);

  CUcontext ended = OwnContext{1}.handle();
  CHECK(OwnContext{2}.handle() == ended);
}

TEST_CASE("the fake's memory runs out, and comes back when it is freed") {
  const std::size_t before = free_memory(1);
  {
    const FullGpu full{1};
    CHECK(free_memory(1) < base::mebibyte);
    CHECK_THROWS(Memory{MemoryKind::pool, base::mebibyte, {.device = 1}});
  }
  CHECK(free_memory(1) == before);
}

TEST_CASE("the fake refuses host registrations that overlap") {
  const OnDevice scope{0};
  std::array<std::byte, 3 * page> bytes{};
  const auto register_at = [&](std::size_t offset) {
    return CUDA(cuMemHostRegister).attempt(&bytes[offset], page, 0);
  };
  REQUIRE(register_at(page) == CUDA_SUCCESS);
  CHECK(register_at(1) == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  CHECK(register_at(2 * page - 1) == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  CUDA(cuMemHostUnregister)(&bytes[page]);
}

TEST_CASE("child: use after a reset", "[.]") {
  use_device(0);
  const auto used = ChildSocket::to_parent().receive<char>();
  const CUdeviceptr address = allocate(page);
  std::array<std::byte, page> registered{};
  CUDA(cuMemHostRegister)(registered.data(), page, 0);
  CUstream stream = nullptr;
  CUDA(cuStreamCreate)(&stream, 0);
  CUmodule module = nullptr;
  CUDA(cuModuleLoadData)(&module, "image");

  reset_device(0);
  use_device(0);
  REQUIRE(fake_driver()->bytes_held(0) == 0);
  if (used == 'a') {
    CUDA(cuMemFree).attempt(address);
  } else if (used == 'r') {
    CUDA(cuMemHostUnregister).attempt(registered.data());
  } else if (used == 's') {
    CUDA(cuStreamQuery).attempt(stream);
  } else {
    CUDA(cuModuleUnload).attempt(module);
  }
}

TEST_CASE("using an allocation, registration, stream or module after a reset aborts the fake") {
  Child child{"child: use after a reset"};
  child.child_socket().send(GENERATE('a', 'r', 's', 'm'));
  CHECK(mentions(child.failure(), "fake CUDA driver: "));
}

TEST_CASE("child: import twice and close in turn", "[.]") {
  use_device(1);
  const ChildSocket parent = ChildSocket::to_parent();
  const auto handle = parent.receive<CUipcMemHandle>();
  CUdeviceptr first = 0;
  CUdeviceptr second = 0;
  REQUIRE(open_handle(first, handle) == CUDA_SUCCESS);
  REQUIRE(open_handle(second, handle) == CUDA_SUCCESS);
  CHECK(first == second);
  CUDA(cuIpcCloseMemHandle)(first);
  CHECK(fake_driver()->open_mappings() == 1);
  parent.send(true);

  parent.receive<bool>();
  int value = 0;
  CUDA(cuMemcpyDtoH)(&value, first, sizeof value);
  CUDA(cuIpcCloseMemHandle)(first);
  CHECK(fake_driver()->open_mappings() == 0);
  parent.send(value);
}

TEST_CASE("freed memory stays held in the fake until its importer has closed it") {
  const OnDevice scope{0};
  const std::size_t held = fake_driver()->bytes_held(0);
  const CUdeviceptr address = allocate(page);
  const int value = 1234;
  CUDA(cuMemcpyHtoD)(address, &value, sizeof value);

  Child child{"child: import twice and close in turn"};
  child.child_socket().send(handle_of(address));
  child.child_socket().receive<bool>();
  CUDA(cuMemFree)(address);
  CHECK(fake_driver()->bytes_held(0) > held);
  child.child_socket().send(true);
  CHECK(child.child_socket().receive<int>() == value);
  CHECK(fake_driver()->bytes_held(0) == held);
  CHECK(child.failure() == "");
}

TEST_CASE("child: fail to import", "[.]") {
  use_device(0);
  CUdeviceptr address = 0;
  CHECK(open_handle(address, ChildSocket::to_parent().receive<CUipcMemHandle>()) != CUDA_SUCCESS);
}

TEST_CASE("the fake opens no handle of its own process, or of a device that is no peer") {
  const OnDevice scope{0};
  const CUdeviceptr address = allocate(page);
  CUdeviceptr opened = 0;
  CHECK(open_handle(opened, handle_of(address)) == CUDA_ERROR_INVALID_CONTEXT);
  for (const char* visible : {"CUDA_VISIBLE_DEVICES=2", "CUDA_VISIBLE_DEVICES=2,0"}) {
    Child child{"child: fail to import", {visible}};
    child.child_socket().send(handle_of(address));
    CHECK(child.failure() == "");
  }
  CUDA(cuMemFree)(address);
}

TEST_CASE("a test's memory reports wrong bytes and stray writes") {
  Memory memory{GENERATE(MemoryKind::host, MemoryKind::device), 100, {.offset = 3}};
  memory.write(pattern(1, 60));
  CHECK(memory.mismatch(pattern(1, 60)) == "");
  CHECK(mentions(memory.mismatch(pattern(1, 59)), "byte 59 was written"));
  CHECK(mentions(memory.mismatch(1), "byte 60 of 100 is 0xa5"));

  const OnDevice scope{0};
  const std::byte stray{};
  CHECK(memory.guards_intact());
  CUDA(cuMemcpyHtoD)(device_pointer(memory.data() + GENERATE(-1, 100)), &stray, 1);
  CHECK_FALSE(memory.guards_intact());
}

}  // namespace
}  // namespace weft::test
