// Runs a hidden test case of this program in a process of its own, for what needs a second process,
// an untouched driver or a crash.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor.hpp"

namespace weft::test {

// One end of the socket between a child and its parent.
class ChildSocket {
 public:
  explicit ChildSocket(int socket) : socket_{socket} {}

  // In a child, the way to its parent.
  static ChildSocket to_parent() { return ChildSocket{0}; }

  template <class Plain>
  void send(const Plain& value) const {
    send_bytes(base::bytes_of(value));
  }

  template <class Plain>
  Plain receive() const {
    Plain value{};
    receive_bytes(std::as_writable_bytes(std::span{&value, 1}));
    return value;
  }

 private:
  void send_bytes(base::Bytes bytes) const;
  void receive_bytes(base::MutableBytes bytes) const;

  int socket_;
};

class Child : base::Immovable {
 public:
  // `variables`, each NAME=value, override the parent's.
  explicit Child(const std::string& test_case, std::vector<std::string> variables = {});
  ~Child();

  ChildSocket child_socket() const { return ChildSocket{socket_.number()}; }

  // Waits for its end. Empty if it passed; otherwise how it ended and what it printed.
  std::string failure();

 private:
  base::Descriptor socket_;
  base::Descriptor output_;
  pid_t process_ = 0;
};

}  // namespace weft::test
