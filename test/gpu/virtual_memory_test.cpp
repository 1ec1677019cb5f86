// Device memory that is mapped with the VMM calls, and shared through descriptors.
#include "gpu/virtual_memory.hpp"

#include <array>

#include "base/os/descriptor_server.hpp"
#include "gpu/child.hpp"
#include "gpu/cuda/driver.hpp"
#include "gpu/driver_helpers.hpp"
#include "support/catch.hpp"
#include "support/error_of.hpp"

namespace weft::test {
namespace {

constexpr std::size_t segment_bytes = 4 * base::mebibyte;

gpu::VirtualMemory segment_starting_with(int value) {
  auto memory = gpu::VirtualMemory::create(*gpu::Driver::load(), 0, segment_bytes);
  CUDA(cuMemcpyHtoD)(device_pointer(memory.bytes().data()), &value, sizeof value);
  CUDA(cuStreamSynchronize)(nullptr);
  return memory;
}

int value_at(const std::byte* address) {
  int value = 0;
  CUDA(cuMemcpyDtoH)(&value, device_pointer(address), sizeof value);
  return value;
}

TEST_CASE("child: export two segments", "[.]") {
  use_device(0);
  base::DescriptorServer server;
  const base::SharedDescriptor first{server, segment_starting_with(1).export_descriptor()};
  const base::SharedDescriptor second{server, segment_starting_with(2).export_descriptor()};
  ChildSocket::to_parent().send(std::array{first.key(), second.key()});
  CHECK(ChildSocket::to_parent().receive<bool>());
}

TEST_CASE("imported segments lie end to end, and survive their exporter and a reset", "[gpu]") {
  use_device(0);
  Child child{"child: export two segments"};
  const auto keys = child.child_socket().receive<std::array<base::DescriptorKey, 2>>();
  const std::array descriptors{base::fetch_descriptor(keys[0]), base::fetch_descriptor(keys[1])};
  const std::array<gpu::VirtualMemory::Segment, 2> segments{
      {{descriptors[0].number(), segment_bytes}, {descriptors[1].number(), segment_bytes}}};
  const auto memory = gpu::VirtualMemory::import(*gpu::Driver::load(), 0, segments);
  child.child_socket().send(true);
  REQUIRE(child.failure() == "");
  reset_device(0);

  use_device(0);
  CHECK(memory.bytes().size() == 2 * segment_bytes);
  CHECK(device_pointer(memory.bytes().data()) % (2 * segment_bytes) == 0);
  CHECK(value_at(memory.bytes().data()) == 1);
  CHECK(value_at(memory.bytes().data() + segment_bytes) == 2);
  CUDA(cuCtxSetCurrent)(nullptr);
}

TEST_CASE("virtual memory stays held while a descriptor of it is open", "[fake_driver]") {
  const OnDevice scope{0};
  const std::size_t before = fake_driver()->bytes_held(0);
  base::Descriptor descriptor = segment_starting_with(1).export_descriptor();
  CHECK(fake_driver()->bytes_held(0) == before + segment_bytes);
  descriptor = {};
  CHECK(fake_driver()->bytes_held(0) == before);
}

TEST_CASE("a full GPU has no room for virtual memory", "[fake_driver]") {
  const FullGpu full{0};
  const auto create = [] { gpu::VirtualMemory::create(*gpu::Driver::load(), 0, segment_bytes); };
  CHECK(error_of(create) == MPI_ERR_NO_MEM);
}

}  // namespace
}  // namespace weft::test
