// The settings that add messages between ranks, and so would hang a job whose ranks differ in them.
#pragma once

#include "base/settings.hpp"
#include "boot/job.hpp"

namespace weft::runtime {

void publish_common_settings(const base::Settings& settings, boot::Directory& directory);

// Ends the job if this rank differs from the one before it. Call it once cards are exchanged.
void require_common_settings(const base::Settings& settings, boot::Job& job);

}  // namespace weft::runtime
