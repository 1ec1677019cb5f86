// A client connects and sends a secret. The server answers with one byte, which carries the
// descriptor or refuses it. Another user's process gets a hang-up.
#include "base/os/descriptor_server.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/thread.hpp"
#include "base/slow_path.hpp"

namespace weft::base {
namespace {

// The answer, with room for the one descriptor that it carries.
class FdMessage : Immovable {
 public:
  void send(int socket, int descriptor) {
    cmsghdr* control = CMSG_FIRSTHDR(&message_);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof descriptor);
    std::memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);

    // If this fails, the client learns of it by the hang-up that follows.
    sendmsg(socket, &message_, MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  static void send_rejection(int socket) {
    ::send(socket, &unknown_secret, sizeof unknown_secret, MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  // Not open if the server has ended, and nothing if it refuses.
  std::optional<Descriptor> receive(int socket) {
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message_, MSG_CMSG_CLOEXEC)) <= 0) {
      return Descriptor{};
    }
    if (byte_ == unknown_secret) {
      return std::nullopt;
    }
    const cmsghdr* control = CMSG_FIRSTHDR(&message_);
    if (control == nullptr || control->cmsg_type != SCM_RIGHTS) {
      fail(MPI_ERR_OTHER, "cannot take a descriptor from a process on this node; raise ulimit -n");
    }
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(control), sizeof descriptor);
    return Descriptor{descriptor};
  }

 private:
  static constexpr char unknown_secret = 1;

  char byte_ = 0;
  iovec data_{.iov_base = &byte_, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr message_{.msg_iov = &data_,
                  .msg_iovlen = 1,
                  .msg_control = control_.data(),
                  .msg_controllen = control_.size()};
};

std::optional<Descriptor> ask_for_descriptor(const DescriptorKey& key) {
  const Descriptor socket = open_local_socket(SOCK_SEQPACKET);
  const SocketAddress address{key.server};
  if (TEMP_FAILURE_RETRY(connect(socket.number(), address.data(), address.size())) != 0) {
    if (errno == ECONNREFUSED) {
      return Descriptor{};
    }
    fail_with_errno("reach a process on this node");
  }
  if (!leads_to_same_user(socket)) {
    fail(MPI_ERR_OTHER, "cannot share memory with a process of another user");
  }
  if (TEMP_FAILURE_RETRY(send(socket.number(), &key.secret, sizeof key.secret, MSG_NOSIGNAL)) < 0) {
    if (errno == EPIPE || errno == ECONNRESET) {
      return Descriptor{};
    }
    fail_with_errno("ask a process on this node for its memory");
  }
  return FdMessage{}.receive(socket.number());
}

}  // namespace

class DescriptorServer::Service : Immovable {
 public:
  DescriptorKey share(int descriptor, std::uint64_t secret) {
    const DescriptorKey key{.server = name_, .secret = secret};
    const std::scoped_lock lock{mutex_};
    shared_.emplace(key.secret, descriptor);
    return key;
  }

  void withdraw(const DescriptorKey& key) {
    const std::scoped_lock lock{mutex_};
    shared_.erase(key.secret);
  }

 private:
  // The server polls all clients at once, so a client stopped in a debugger blocks no other.
  void serve(const ServiceThread& thread) {
    while (thread.wait_for_any(sockets())) {
      std::erase_if(clients_, [this](const Descriptor& client) { return try_answer(client); });
      clients_.reserve(clients_.size() + 1);
      accept_client();
    }
  }

  std::vector<pollfd> sockets() const {
    std::vector<pollfd> watched{{listener_.number(), POLLIN}};
    for (const Descriptor& client : clients_) {
      watched.push_back({client.number(), POLLIN});
    }
    return watched;
  }

  void accept_client() {
    Descriptor client{accept4(listener_.number(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (client.is_open()) {
      if (leads_to_same_user(client) && !try_answer(client)) {
        clients_.push_back(std::move(client));
      }
    } else if (errno == EMFILE || errno == ENFILE) {
      announce(SlowPath::open_files,
               "a peer is waiting for this process, which has too many open files");
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
  }

  // Returns whether the exchange is over.
  bool try_answer(const Descriptor& client) {
    std::uint64_t secret = 0;
    const ssize_t received = recv(client.number(), &secret, sizeof secret, MSG_DONTWAIT);
    if (received < 0 && errno == EAGAIN) {
      return false;
    }
    const std::scoped_lock lock{mutex_};
    const auto entry = shared_.find(secret);
    if (received == sizeof secret && entry != shared_.end()) {
      FdMessage{}.send(client.number(), entry->second);
    } else {
      FdMessage::send_rejection(client.number());
    }
    return true;
  }

  SocketName name_ = random_socket_name();
  Descriptor listener_ = listen_locally(name_, SOCK_SEQPACKET);
  std::vector<Descriptor> clients_;

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, int> shared_;
  ServiceThread thread_{"weft-share", [this](const ServiceThread& thread) { serve(thread); }};
};

DescriptorServer::DescriptorServer() = default;
DescriptorServer::~DescriptorServer() = default;

SharedDescriptor::SharedDescriptor(DescriptorServer& server, Descriptor descriptor,
                                   std::optional<std::uint64_t> secret)
    : server_{server}, descriptor_{std::move(descriptor)} {
  if (!server.service_) {
    server.service_ = std::make_unique<DescriptorServer::Service>();
  }
  key_ = server.service_->share(descriptor_.number(), secret ? *secret : random_word());
}

SharedDescriptor::~SharedDescriptor() {
  server_.service_->withdraw(key_);
}

Descriptor fetch_descriptor(const DescriptorKey& key) {
  std::optional<Descriptor> descriptor = ask_for_descriptor(key);
  if (!descriptor) {
    fail(MPI_ERR_OTHER, "a process on this node no longer shares the memory that it announced");
  }
  if (!descriptor->is_open()) {
    wait_for_launcher_abort();
    fail(MPI_ERR_PROC_ABORTED, "cannot reach a process on this node, which may have ended");
  }
  return std::move(*descriptor);
}

Descriptor try_to_fetch_descriptor(const DescriptorKey& key) {
  return ask_for_descriptor(key).value_or(Descriptor{});
}

}  // namespace weft::base
