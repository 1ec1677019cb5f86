// Memory that the processes of a node share. A segment has no name, so none can outlive the job:
// peers get its descriptor from the process that made it.
//
// `ulimit -f` applies to memory files too. A segment over that limit consists of several files,
// whose secrets count up from the one in its key, and which are mapped side by side.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor.hpp"
#include "base/os/descriptor_server.hpp"

namespace weft::base {

// Pages mapped into this process.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  // Zeroed pages that are never copied on write, so a fork cannot move them from under a GPU.
  static Mapping anonymous(std::size_t bytes);
  static Mapping of_file(int descriptor, std::size_t offset, std::size_t bytes);

  // Addresses without pages, over which parts of files are then mapped.
  static Mapping placeholder(std::size_t bytes);
  void overlay(std::size_t start, int descriptor, std::size_t offset, std::size_t bytes) const;

  std::byte* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }
  MutableBytes bytes() const { return bytes_; }

  // Takes the page faults of the first `bytes` now and together, where the OS can.
  void populate(std::size_t bytes) const;

 private:
  explicit Mapping(MutableBytes bytes) : bytes_{bytes} {}

  MutableBytes bytes_;
};

std::size_t page_bytes();

// What a peer needs to attach a segment. Plain data, for a modex entry or a packet.
struct SegmentKey {
  DescriptorKey descriptor;
  std::uint64_t bytes = 0;
};

// Zeroed at first; a page costs memory only once it is touched. Peers can attach it while this
// object lives, without its owner making progress, and their mappings stay valid afterwards.
class SharedSegment : Immovable {
 public:
  SharedSegment(DescriptorServer& server, std::size_t bytes);

  const SegmentKey& key() const { return key_; }

  // `offset` is a multiple of the page size.
  Mapping map(std::size_t offset, std::size_t bytes) const;

  // Allocates pages now, near the caller, and throws if the system has none. Touching a page that
  // the system then refuses would raise SIGBUS.
  void reserve(std::size_t offset, std::size_t bytes) const;

 private:
  std::size_t bytes_per_file_;
  std::list<SharedDescriptor> files_;
  SegmentKey key_;
};

// A peer's segment, of which parts can be mapped while the peer shares it. The mappings outlive it.
class PeerSegment {
 public:
  explicit PeerSegment(const SegmentKey& key);

  Mapping map(std::size_t offset, std::size_t bytes) const;
  void reserve(std::size_t offset, std::size_t bytes) const;

 private:
  SegmentKey key_;
  Descriptor first_file_;  // Any other is fetched for the call that needs it.
  std::size_t bytes_per_file_;
};

// Maps the whole of a peer's segment.
Mapping attach_segment(const SegmentKey& key);

}  // namespace weft::base
