// What a rank tells mpirun about itself. Each report is one directive of PMIx_Job_control, with an
// int as its value.
#pragma once

namespace weft::base {

// The rank is about to wait for others. The value is `whole_job`, or else the member that follows
// this rank in a smaller group, so that each member of a group is named once.
inline constexpr const char* awaits_report = "weft.awaits";
inline constexpr int whole_job = -1;

// Whether the rank, which was spawned, is now connected to any process of another job.
inline constexpr const char* connected_report = "weft.connected";

}  // namespace weft::base
