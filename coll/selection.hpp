// Which algorithm runs a job. The table is in selection.cpp.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <variant>

#include "coll/args.hpp"
#include "coll/board/schedule.hpp"
#include "coll/call.hpp"
#include "coll/staging.hpp"

namespace weft::coll {

using Algorithm = Task<> (*)(Call&, const Args&);

// An algorithm that may decline by returning false, on every rank alike and with the input as it
// was. The next row that fits then runs.
using FallibleAlgorithm = Task<bool> (*)(Call&, const Args&);

// All that selection may rest on, because every rank sees the same: never a kind or a layout.
struct SelectionKey {
  int ranks;
  std::size_t bytes;  // Args::bytes.
  bool commutative;
  bool blocking;
  bool on_one_node;
  bool can_map;
  bool may_have_board;
  std::size_t stage_limit;
  bool has_spare_tags;

  // All zero unless the team can work by level (levels/hierarchy.hpp).
  int rails = 0;
  bool nodes_are_equal = false;
  bool nodes_keep_rank_order = false;
};

struct Rule {
  using Condition = bool (*)(const SelectionKey&);

  Collective collective;
  std::string_view name;
  std::variant<Algorithm, FallibleAlgorithm, ChooseSchedule>
      algorithm;        // A script may decline too.
  Condition possible;   // It can run.
  Condition preferred;  // It should, unless an earlier row has. Not asked of a forced row.
  Placement placement = Placement::staged;  // A script has its own rule.
};

std::string_view name_of(Collective collective);
std::span<const Rule> rules_of(Collective collective);

// Whether it is a bcast, gather or scatter that never cuts the data by a rank's own size, so that a
// receive may be longer than what is sent.
bool sends_whole_blocks(const Rule& rule);

// The rows that fit a job, best first. The last of them never declines.
class Candidates {
 public:
  Candidates(const Call& call, const Args& args);

  const Rule& next();

 private:
  SelectionKey key_;
  const Rule* forced_;  // By the user, or by the team's Hunch.
  bool tried_forced_ = false;
  const Rule* rule_;
};

}  // namespace weft::coll
