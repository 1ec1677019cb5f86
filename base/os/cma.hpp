// Reads and writes another process's memory with one copy: Linux's cross-memory attach.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/bytes.hpp"
#include "base/immovable.hpp"

namespace weft::base {

// An address in another process.
enum class RemoteAddress : std::uintptr_t {};

inline RemoteAddress address_for_peer(const void* address) {
  return RemoteAddress{reinterpret_cast<std::uintptr_t>(address)};
}

constexpr RemoteAddress operator+(RemoteAddress address, std::size_t offset) {
  return RemoteAddress{static_cast<std::uintptr_t>(address) + offset};
}

// How to reach a process's memory. In another pid namespace the pid may name another process, so a
// peer first checks that it finds the token. A pid of 0 means that CMA is off.
struct CmaKey {
  std::int64_t pid = 0;
  RemoteAddress token_address{};
  std::uint64_t token = 0;
};

// Opens this process's memory to its peers. Under Memcheck it stays closed, so that the process
// writes all its buffers itself: the target of a put could not even say which bytes have come.
class CmaExport : Immovable {
 public:
  // Where Yama restricts ptrace, it admits the descendants of `launcher`, if there is one.
  CmaExport(bool open, std::optional<pid_t> launcher);

  const CmaKey& key() const { return key_; }
  bool is_open() const { return key_.pid != 0; }

 private:
  CmaKey key_;
};

class CmaPeer {
 public:
  explicit CmaPeer(const CmaKey& key) : key_{key} {}

  // Probes the first time. Containers often forbid the calls, which it then announces.
  bool reachable();

  // Both return false if the OS refuses, as it does for pages that a driver has mapped.
  bool read(MutableBytes to, RemoteAddress from) const;
  bool write(RemoteAddress to, Bytes from) const;

 private:
  CmaKey key_;
  std::optional<bool> reachable_;
  int probe_errno_ = 0;
};

}  // namespace weft::base
