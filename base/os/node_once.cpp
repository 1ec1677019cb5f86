#include "base/os/node_once.hpp"

#include <sys/time.h>

#include <optional>

#include "base/bytes.hpp"
#include "base/os/local_socket.hpp"

namespace weft::base {
namespace {

// NVML takes some seconds for each GPU that it has to wake.
constexpr timeval longest_wait{.tv_sec = 30};
constexpr std::size_t longest_answer = 128 * kibibyte;

std::optional<std::string> ask_first_caller(const SocketAddress& address) {
  const Descriptor connection = open_local_socket(SOCK_SEQPACKET);
  for (const int direction : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(connection.number(), SOL_SOCKET, direction, &longest_wait, sizeof longest_wait);
  }
  if (connect(connection.number(), address.data(), address.size()) != 0 ||
      !leads_to_same_user(connection)) {
    return std::nullopt;
  }
  std::string answer(longest_answer, '\0');
  const ssize_t size = recv(connection.number(), answer.data(), answer.size(), MSG_TRUNC);
  if (size <= 0 || size > std::ssize(answer)) {
    return std::nullopt;
  }
  answer.resize(size);
  return answer;
}

void answer_waiting_callers(const Descriptor& listener, const std::string& answer) {
  while (true) {
    const Descriptor caller{accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (!caller.is_open()) {
      return;
    }
    if (leads_to_same_user(caller)) {
      send(caller.number(), answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
  }
}

}  // namespace

std::string once_on_node(const std::string& key, const std::function<std::string()>& work) {
  const SocketName name = socket_name_for(key);
  const Descriptor listener = claim_name(name, SOCK_SEQPACKET).value_or(Descriptor{});
  if (!listener.is_open() || listen(listener.number(), SOMAXCONN) != 0) {
    const std::optional<std::string> answer = ask_first_caller(SocketAddress{name});
    return answer ? *answer : work();
  }
  std::string answer = work();
  answer_waiting_callers(listener, answer);
  return answer;
}

}  // namespace weft::base
