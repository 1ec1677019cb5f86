// Hands file descriptors to the other processes of a node, whatever their owner is doing.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/immovable.hpp"
#include "base/os/descriptor.hpp"

namespace weft::base {

// What a peer needs to fetch a descriptor. Plain data, for a modex entry or a packet.
struct DescriptorKey {
  std::array<std::uint64_t, 2> server{};
  std::uint64_t secret = 0;

  bool operator==(const DescriptorKey&) const = default;
};

// A thread that sleeps on a socket. It starts with the first SharedDescriptor, takes no signals,
// and answers only processes of the same user. Destroy it after its SharedDescriptors.
class DescriptorServer : Immovable {
 public:
  DescriptorServer();
  ~DescriptorServer();

 private:
  friend class SharedDescriptor;
  class Service;

  std::unique_ptr<Service> service_;
};

// A descriptor that peers can fetch for as long as this object lives.
class SharedDescriptor : Immovable {
 public:
  // The secret is a random one unless it is given.
  SharedDescriptor(DescriptorServer& server, Descriptor descriptor,
                   std::optional<std::uint64_t> secret = {});
  ~SharedDescriptor();

  const DescriptorKey& key() const { return key_; }
  int number() const { return descriptor_.number(); }

 private:
  DescriptorServer& server_;
  Descriptor descriptor_;
  DescriptorKey key_;
};

// Returns a close-on-exec copy. Throws if the owner has ended or no longer shares the descriptor.
Descriptor fetch_descriptor(const DescriptorKey& key);

// The same, for a caller that can do without: it is not open if the owner has ended.
Descriptor try_to_fetch_descriptor(const DescriptorKey& key);

}  // namespace weft::base
