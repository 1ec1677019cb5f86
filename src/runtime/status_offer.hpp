// Sets up the watch for hangs, with the status memory that a node's ranks share.
#pragma once

#include <memory>

#include "base/descriptor_server.hpp"
#include "base/settings.hpp"
#include "base/shared_segment.hpp"
#include "boot/job.hpp"

namespace weft::hang {
class Lookout;
struct Neighbourhood;
class Watch;
}  // namespace weft::hang

namespace weft::runtime {

// Only the cards show who shares memory. So every rank offers some, and the lowest one's is used.
class StatusOffer {
 public:
  StatusOffer(boot::Job& job, base::DescriptorServer& descriptors);

  void publish();

  // Until the whole job has met, a rank is watched by itself.
  std::unique_ptr<hang::Watch> start_watch(const base::Settings& settings, hang::Lookout& lookout);

 private:
  void add_node(hang::Neighbourhood& around);

  boot::Job& job_;
  base::SharedSegment segment_;
};

}  // namespace weft::runtime
