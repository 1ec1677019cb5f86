#include "base/os/cma.hpp"

#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <span>
#include <system_error>

#include "base/os/local_socket.hpp"
#include "base/os/memcheck.hpp"
#include "base/slow_path.hpp"

namespace weft::base {
namespace {

using SystemCall = decltype(process_vm_readv);

bool copy_with(SystemCall* call, const CmaKey& key, Bytes local, RemoteAddress remote) {
  while (!local.empty()) {
    const iovec here{const_cast<std::byte*>(local.data()), local.size()};
    // Only the OS follows this pointer.
    const iovec there{reinterpret_cast<void*>(remote), local.size()};
    const ssize_t copied = call(static_cast<pid_t>(key.pid), &here, 1, &there, 1, 0);
    if (copied <= 0) {
      return false;
    }
    local = local.subspan(static_cast<std::size_t>(copied));
    remote = remote + static_cast<std::size_t>(copied);
  }
  return true;
}

}  // namespace

CmaExport::CmaExport(bool open, std::optional<pid_t> launcher) {
  if (!open || runs_under_memcheck()) {
    return;
  }
  key_ = {.pid = getpid(), .token_address = address_for_peer(&key_.token), .token = random_word()};
  if (launcher) {
    // The call fails where there is no Yama, and then nothing needs allowing.
    prctl(PR_SET_PTRACER, static_cast<unsigned long>(*launcher), 0UL, 0UL, 0UL);
  }
}

bool CmaPeer::reachable() {
  if (!reachable_) {
    std::uint64_t found = 0;
    const MutableBytes bytes = std::as_writable_bytes(std::span{&found, 1});
    const bool was_read = key_.pid != 0 && read(bytes, key_.token_address);
    probe_errno_ = was_read ? 0 : errno;
    reachable_ = was_read && found == key_.token;
  }
  if (!*reachable_ && key_.pid != 0 && should_report(SlowPath::no_single_copy)) {
    announce(SlowPath::no_single_copy,
             "large host messages within the node take two copies, because cross-memory "
             "attach fails: {}",
             probe_errno_ != 0 ? std::generic_category().message(probe_errno_)
                               : "the peer is in another pid namespace");
  }
  return *reachable_;
}

bool CmaPeer::read(MutableBytes to, RemoteAddress from) const {
  return copy_with(process_vm_readv, key_, to, from);
}

bool CmaPeer::write(RemoteAddress to, Bytes from) const {
  return copy_with(process_vm_writev, key_, from, to);
}

}  // namespace weft::base
