// Leads the PMIx of a binary archive to its own plug-ins.
#pragma once

#include "base/immovable.hpp"

namespace weft::base {

// PMIx looks for plug-ins where it was first installed, which on another machine holds none, or
// those of another version. Keep one of these while PMIx starts, and no longer: a child process may
// use a different PMIx. It does nothing unless the library has a folder pmix-plugins beside it.
class BundledPmixPlugins : Immovable {
 public:
  explicit BundledPmixPlugins(const void* function_of_pmix);
  ~BundledPmixPlugins();

 private:
  bool has_set_variable_ = false;
};

}  // namespace weft::base
