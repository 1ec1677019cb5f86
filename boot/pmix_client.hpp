// The connection to a launcher's PMIx server: the few calls that a Job needs, without PMIx's types.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "base/os/message_socket.hpp"
#include "base/pmix/spawn_request.hpp"
#include "boot/peer_table.hpp"

namespace weft::boot {

class PmixClient : base::Immovable {
 public:
  struct Layout {
    int job_size = 0;
    int app_number = 0;
    int universe_size = 0;
    int ranks_on_node = 0;
    int rank_on_node = 0;
  };

  PmixClient();
  ~PmixClient();

  const ProcessName& name() const { return name_; }
  Layout layout() const;
  std::vector<std::uint32_t> ranks_on_node() const;

  // The ranks with which this one then passes a Fence can fetch the value.
  void commit(const std::string& key, base::Bytes value);
  std::vector<std::byte> fetch(const ProcessName& owner, const std::string& key);

  // Both return once the launcher knows. Only our mpirun takes the reports of
  // base/pmix/rank_report.hpp.
  void report(const char* key, int value);
  void abort(int code) noexcept;

  // Returns the new job's name, or nothing if the launcher has no such service, as srun has not.
  std::optional<std::string> spawn(const base::SpawnRequest& request,
                                   const base::WaitCallback& on_wait);
  static bool has_seen_end_of(const std::string& job);

  // Returns false if the key is taken. A launcher that has no such service forgets it.
  bool publish(const std::string& key, std::string_view text);
  void unpublish(const std::string& key);
  std::optional<std::string> look_up(const std::string& key);

 private:
  ProcessName name_;
  pid_t owner_;
  bool watches_jobs_ = false;
};

}  // namespace weft::boot
