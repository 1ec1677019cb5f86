// Sets up the hang watchdog, with the status memory that a node's ranks share.
#pragma once

#include <memory>

#include "base/config/settings.hpp"
#include "base/os/descriptor_server.hpp"
#include "base/os/shared_segment.hpp"
#include "boot/job.hpp"

namespace weft::hang {
class WaitTracker;
struct LocalRanks;
class Watchdog;
}  // namespace weft::hang

namespace weft::runtime {

// Only the modex shows who shares memory, so every rank makes a segment. The lowest rank's is used.
class WatchdogSetup {
 public:
  WatchdogSetup(boot::Job& job, base::DescriptorServer& descriptors);

  void publish();

  // Until the whole job is wired up, the watchdog covers only its own rank.
  std::unique_ptr<hang::Watchdog> start_watchdog(const base::Settings& settings,
                                                 hang::WaitTracker& wait_tracker);

 private:
  void add_node(hang::LocalRanks& local_ranks);

  boot::Job& job_;
  base::SharedSegment segment_;
};

}  // namespace weft::runtime
