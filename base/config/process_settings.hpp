// The settings of this process: those of its environment, under what MPI_T has written.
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

  // Those of the running engine, or else those that one would start with now.
  Settings current();

  // The same, for an engine that is starting. They cannot change until it thaws them.
  Settings freeze();
  void thaw();

  // Returns false while they are frozen, and throws for a bad value.
  bool write(const std::string& name, const std::string& value);

 private:
  Settings compose() const;

  std::mutex lock_;
  std::map<std::string, std::string> written_;
  std::optional<Settings> frozen_;
};

}  // namespace weft::base
