// The connection to a launcher's PMIx server: the few calls that a Job needs, without PMIx's types.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "boot/directory.hpp"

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

  // Collective. Afterwards every rank can fetch every other's value.
  void exchange(const std::string& key, base::Bytes value);
  std::vector<std::byte> fetch(const ProcessName& owner, const std::string& key);

  void barrier(const std::function<void()>& while_waiting);

  // Returns once the launcher knows, and ends the process if that takes long.
  void abort(int code);

 private:
  ProcessName name_;
  pid_t owner_;
};

}  // namespace weft::boot
