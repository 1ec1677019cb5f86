#include "pml/match/keyed_queues.hpp"

#include <algorithm>
#include <utility>

namespace weft::pml {
namespace {

constexpr int fewest_bucket_bits = 4;

}  // namespace

void KeyedQueues::push_back(Pattern key, QueueNode& node) {
  if (queues_ == buckets_.size()) {
    grow();
  }
  node.key = key;
  QueueNode*& oldest = *find(key);
  if (oldest == nullptr) {
    node.older = &node;
    node.newer = &node;
    node.next_in_bucket = nullptr;
    oldest = &node;
    ++queues_;
    return;
  }
  node.older = oldest->older;
  node.newer = oldest;
  oldest->older->newer = &node;
  oldest->older = &node;
}

QueueNode* KeyedQueues::pop_front(Pattern key) {
  if (empty()) {
    return nullptr;
  }
  QueueNode*& oldest = *find(key);
  QueueNode* const node = oldest;
  if (node != nullptr) {
    unlink(*node, oldest);
  }
  return node;
}

void KeyedQueues::unlink(QueueNode& node, QueueNode*& oldest) {
  if (node.newer == &node) {
    oldest = node.next_in_bucket;
    --queues_;
    return;
  }
  node.older->newer = node.newer;
  node.newer->older = node.older;
  if (oldest == &node) {
    node.newer->next_in_bucket = node.next_in_bucket;
    oldest = node.newer;
  }
}

[[gnu::noinline]] void KeyedQueues::grow() {
  const int bits = std::max(bucket_bits_ + 1, fewest_bucket_bits);
  const auto old_buckets = std::exchange(buckets_, std::vector<QueueNode*>(std::size_t{1} << bits));
  bucket_bits_ = bits;
  for (QueueNode* chain : old_buckets) {
    while (chain != nullptr) {
      QueueNode* queue = std::exchange(chain, chain->next_in_bucket);
      queue->next_in_bucket = nullptr;
      *find(queue->key) = queue;
    }
  }
}

}  // namespace weft::pml
