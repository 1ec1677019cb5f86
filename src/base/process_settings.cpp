#include "base/process_settings.hpp"

#include <unistd.h>

namespace weft::base {

// It is never destroyed, because exit handlers may call MPI.
ProcessSettings& ProcessSettings::instance() {
  static auto* const settings = new ProcessSettings;
  return *settings;
}

Settings ProcessSettings::current() {
  const std::scoped_lock guard{lock_};
  return frozen_ ? *frozen_ : compose();
}

Settings ProcessSettings::freeze() {
  const std::scoped_lock guard{lock_};
  return frozen_.emplace(compose());
}

void ProcessSettings::thaw() {
  const std::scoped_lock guard{lock_};
  frozen_.reset();
}

bool ProcessSettings::write(const std::string& name, const std::string& value) {
  const std::scoped_lock guard{lock_};
  if (frozen_) {
    return false;
  }
  Settings{}.set(name, value);
  written_[name] = value;
  return true;
}

Settings ProcessSettings::compose() const {
  Settings settings = Settings::from_environment(environ);
  for (const auto& [name, value] : written_) {
    settings.set(name, value);
  }
  return settings;
}

}  // namespace weft::base
