// First-in, first-out queues found by (source, tag), at a cost that does not grow with their number
// or their length.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "pml/envelope.hpp"

namespace weft::pml {

// A source and a tag, either of which may be a wildcard.
struct Pattern {
  Rank source = any_source;
  Tag tag = any_tag;

  bool operator==(const Pattern&) const = default;
};

// The nodes of one queue form a ring. Only its oldest node is in a bucket's chain.
struct QueueNode {
  Pattern key;
  QueueNode* older = nullptr;
  QueueNode* newer = nullptr;
  QueueNode* next_in_bucket = nullptr;
};

class KeyedQueues {
 public:
  bool empty() const { return queues_ == 0; }

  // The oldest node under `key`, or null.
  QueueNode* front(Pattern key) { return empty() ? nullptr : *find(key); }

  void push_back(Pattern key, QueueNode& node);
  void remove(QueueNode& node) { unlink(node, *find(node.key)); }

  // Removes and returns front(key).
  QueueNode* pop_front(Pattern key);

 private:
  // A source's consecutive tags get consecutive buckets, so that a long run of them neither
  // collides nor jumps about in memory. Only the source and the tag's high bits are scrambled.
  std::size_t bucket_of(Pattern key) const {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const auto tag = static_cast<std::uint64_t>(key.tag);
    const std::uint64_t source = static_cast<std::uint32_t>(key.source);
    const std::uint64_t rest = (tag >> bucket_bits_) + (source << 32);
    return (tag + ((rest * golden_ratio) >> (64 - bucket_bits_))) & (buckets_.size() - 1);
  }

  // The link that points at the key's queue, or the null link that ends its bucket.
  QueueNode** find(Pattern key) {
    QueueNode** link = &buckets_[bucket_of(key)];
    while (*link != nullptr && (*link)->key != key) {
      link = &(*link)->next_in_bucket;
    }
    return link;
  }

  void unlink(QueueNode& node, QueueNode*& oldest);
  void grow();

  std::vector<QueueNode*> buckets_;
  int bucket_bits_ = 0;
  std::size_t queues_ = 0;
};

}  // namespace weft::pml
