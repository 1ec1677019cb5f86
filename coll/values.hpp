// Collectives on plain structs in host memory, for Weft's own agreements.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

#include "coll/collectives.hpp"

namespace weft::coll {

template <class Value>
concept Plain = std::is_trivially_copyable_v<Value>;

template <Plain Value>
Buffer buffer_of(const Value& value) {
  return Buffer::on_host(base::bytes_of(value));
}

template <Plain Value>
Buffer buffer_of(const std::vector<Value>& values) {
  return Buffer::on_host(std::as_bytes(std::span{values}));
}

namespace detail {

template <Plain Value>
std::vector<Buffer> buffers_of(const std::vector<std::vector<Value>>& lists) {
  std::vector<Buffer> buffers;
  buffers.reserve(lists.size());
  for (const std::vector<Value>& list : lists) {
    buffers.push_back(buffer_of(list));
  }
  return buffers;
}

template <Plain Value>
std::vector<std::vector<Value>> lists_of_lengths(const std::vector<std::size_t>& lengths) {
  std::vector<std::vector<Value>> lists;
  lists.reserve(lengths.size());
  for (const std::size_t length : lengths) {
    lists.emplace_back(length);
  }
  return lists;
}

}  // namespace detail

// The root's value.
template <Plain Value>
Task<Value> bcast_value(Call call, Value value, Rank root) {
  const Buffer data = buffer_of(value);
  co_await bcast(call, data, root);
  co_return value;
}

// The root's list, whose length the others need not know.
template <Plain Value>
Task<std::vector<Value>> bcast_list(Call call, std::vector<Value> list, Rank root) {
  const std::size_t length = co_await bcast_value(call, list.size(), root);
  list.resize(length);
  const Buffer data = buffer_of(list);
  co_await bcast(call, data, root);
  co_return list;
}

// The value of each rank; on an intercommunicator, of each remote rank.
template <Plain Value>
Task<std::vector<Value>> allgather_values(Call call, Value value) {
  std::vector<Value> values(call.team().size());
  const OrInPlace<Buffer> send = buffer_of(value);
  const Buffer receive = buffer_of(values);
  co_await allgather(call, send, receive);
  co_return values;
}

// The same for lists of any lengths.
template <Plain Value>
Task<std::vector<std::vector<Value>>> allgather_lists(Call call, std::vector<Value> list) {
  const std::vector<std::size_t> lengths = co_await allgather_values(call, list.size());
  std::vector<std::vector<Value>> lists = detail::lists_of_lengths<Value>(lengths);
  const OrInPlace<Buffer> send = buffer_of(list);
  const std::vector<Buffer> receive = detail::buffers_of(lists);
  co_await allgatherv(call, send, receive);
  co_return lists;
}

// Gives values[r] to rank r, and returns what each rank gave to this one.
template <Plain Value>
Task<std::vector<Value>> alltoall_values(Call call, std::vector<Value> values) {
  std::vector<Value> received(values.size());
  const OrInPlace<Buffer> send = buffer_of(values);
  const Buffer receive = buffer_of(received);
  co_await alltoall(call, send, receive);
  co_return received;
}

// The same for lists of any lengths.
template <Plain Value>
Task<std::vector<std::vector<Value>>> alltoall_lists(Call call,
                                                     std::vector<std::vector<Value>> lists) {
  std::vector<std::size_t> lengths;
  lengths.reserve(lists.size());
  for (const std::vector<Value>& list : lists) {
    lengths.push_back(list.size());
  }
  const std::vector<std::size_t> coming = co_await alltoall_values(call, lengths);
  std::vector<std::vector<Value>> received = detail::lists_of_lengths<Value>(coming);
  const std::vector<Buffer> send = detail::buffers_of(lists);
  const std::vector<Buffer> receive = detail::buffers_of(received);
  co_await alltoallv(call, Buffers{send}, receive);
  co_return received;
}

}  // namespace weft::coll
