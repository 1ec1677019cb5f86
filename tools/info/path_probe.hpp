// Finds out how this rank reaches each other one, by sending it messages through the engine and
// listening to what the transports announce.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/ref.hpp"
#include "base/slow_path.hpp"
#include "mpi/comm/communicator.hpp"
#include "runtime/engine.hpp"
#include "tools/info/checks.hpp"
#include "tools/info/cuda.hpp"
#include "tools/info/pairs.hpp"

namespace weft::info {

inline constexpr std::size_t trial_bytes = 4 * base::mebibyte;

struct Notice {
  base::SlowPath cause;
  std::string what;
};

// While it lives, slow paths are noted here in place of being printed.
class NoticeRecorder final : public base::SlowPathListener {
 public:
  NoticeRecorder() { start_listening(); }
  ~NoticeRecorder() { stop_listening(); }

  bool wants(base::SlowPath cause) const override;
  void report(base::SlowPath cause, const std::string& what) override;

  const std::vector<Notice>& entries() const { return entries_; }

 private:
  std::vector<Notice> entries_;
};

struct PathInfo {
  std::string path;
  std::string reason;

  bool operator==(const PathInfo&) const = default;
};

struct PeerPaths {
  PathInfo host;
  std::optional<PathInfo> device;  // If both ranks have a GPU, and the pair was tried.

  bool operator==(const PeerPaths&) const = default;
};

// Making one is collective, and so is every call. All need the engine's lock.
class PathProbe {
 public:
  PathProbe(runtime::Engine& engine, const Cuda& cuda, bool with_timing);

  // By peer.
  const std::vector<PeerPaths>& paths() const { return paths_; }

  // Of the pairs in which this rank is the first.
  const std::vector<Measurement>& measurements() const { return measurements_; }

  // What was announced about this rank's own GPU and cores.
  const std::vector<Notice>& placement() const { return placement_; }

  // The ranks of this node, of which the first reports for the node.
  std::vector<LocalRank> local_ranks() const;

  // Every rank's text on rank 0, and nothing on the others.
  std::vector<std::string> gather(const std::string& text);

 private:
  enum class Memory { host, device };

  struct Member {
    bool has_gpu = false;
    bool is_oversubscribed = false;
    CudaDevice gpu;
  };

  void visit(int peer);
  PathInfo try_out(int peer, Memory memory);
  PathInfo path_to(int peer, Memory memory, const std::optional<Notice>& slow);
  std::optional<Notice> agree_on(int peer, const std::vector<Notice>& recorded);
  void measure(int peer, Memory memory, const std::optional<Notice>& slow);
  std::string noise_between(int peer, Memory memory) const;
  double best_round_trip(int peer, const datatype::Buffer& buffer, int tries);

  void send(const datatype::Buffer& data, int peer);
  void receive(const datatype::Buffer& buffer, int peer);
  void send_text(const std::string& text, int peer);
  std::string receive_text(int peer);

  const datatype::Buffer& buffer_in(Memory memory) const {
    return memory == Memory::host ? host_buffer_ : device_buffer_;
  }
  bool is_on_this_node(int rank) const;

  runtime::Engine& engine_;
  base::Ref<mpi::Communicator> world_;
  bool with_timing_;
  std::vector<std::byte> host_memory_;
  datatype::Buffer host_buffer_;
  datatype::Buffer device_buffer_;

  std::vector<Member> members_;
  std::vector<PeerPaths> paths_;
  std::vector<Measurement> measurements_;
  std::vector<Notice> placement_;
};

}  // namespace weft::info
