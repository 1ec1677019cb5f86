// Turns the slow paths that a job's ranks announce into one notice for each cause.
//
// The first rank of a node to announce a cause claims it, and the others keep quiet. If the job has
// several nodes, each claimant tells rank 0, which prints the first notice that it receives.
#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/async/scheduler.hpp"
#include "base/config/settings.hpp"
#include "base/os/descriptor.hpp"
#include "base/slow_path.hpp"
#include "boot/job.hpp"
#include "btl/packet.hpp"
#include "pml/pml.hpp"

namespace weft::runtime {

// Empty if another of the job's processes on this node holds the claim, which lapses with the
// descriptor. A process that cannot find out assumes that it is the first.
std::optional<base::Descriptor> claim_on_node(const boot::Job& job, std::string_view name);

class NoticeReporter final : public base::SlowPathListener {
 public:
  // Throws for a bad WEFT_SILENCE.
  NoticeReporter(const base::Settings& settings, boot::Job& job, base::Scheduler& scheduler,
                 btl::Dispatcher& dispatcher, pml::Router router);
  ~NoticeReporter();

  bool wants(base::SlowPath cause) const override;
  void report(base::SlowPath cause, const std::string& what) override;

  bool is_all_acknowledged() const { return pending_acks_ == 0; }

 private:
  struct NoticeHeader;
  struct AckHeader;

  base::Task<> send_to_first_rank(base::SlowPath cause, std::string text);
  void on_notice(const NoticeHeader& header, btl::Packet& packet);
  void on_ack(const AckHeader& header, btl::Packet& packet);
  void print_once(base::SlowPath cause, std::string_view text);

  boot::Job& job_;
  base::Scheduler& scheduler_;
  pml::Router router_;
  bool strict_;
  std::atomic<base::SlowPaths> reported_;  // Or silenced.
  std::atomic<base::SlowPaths> printed_{0};
  std::size_t pending_acks_ = 0;
};

}  // namespace weft::runtime
