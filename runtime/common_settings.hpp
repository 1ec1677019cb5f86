// The settings that add messages between ranks, and so would hang a job whose ranks differ in them.
#pragma once

#include "base/config/settings.hpp"
#include "boot/job.hpp"

namespace weft::runtime {

void publish_common_settings(const base::Settings& settings, boot::PeerTable& peer_table);

// Ends the job if this rank differs from the one before it among `ranks`. Call it after the modex.
void require_common_settings(const base::Settings& settings, boot::Job& job,
                             const boot::Ranks& ranks);

}  // namespace weft::runtime
