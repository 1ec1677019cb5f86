// The settings of this process: those of its environment, overridden by what MPI_T has written.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/config/settings.hpp"
#include "base/immovable.hpp"

namespace weft::base {

// Any thread may use it. Whatever reads the environment throws if that has a bad setting.
class ProcessSettings : Immovable {
 public:
  static ProcessSettings& instance();

  // The running engine's settings, or else those that an engine would start with now.
  Settings current();

  // The same, for an engine that is starting. The settings cannot change until it thaws them.
  Settings freeze();
  void thaw();

  // Returns false while the settings are frozen, and throws for a bad value.
  bool write(const std::string& name, const std::string& value);

 private:
  Settings compose() const;

  std::mutex lock_;
  std::map<std::string, std::string> written_;
  std::optional<Settings> frozen_;
};

}  // namespace weft::base
