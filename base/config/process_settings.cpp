#include "base/config/process_settings.hpp"

#include <unistd.h>

#include <vector>

#include "base/config/tuning_file.hpp"
#include "base/os/programs.hpp"
#include "base/text.hpp"

namespace weft::base {

// The instance is never destroyed, because exit handlers may call MPI.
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
  if (name == "WEFT_TUNING_FILE") {
    const std::vector variables{base::format("{}={}", name, value)};
    TuningFile::of(pointers_to(variables).data()).read();
  }
  written_[name] = value;
  return true;
}

Settings ProcessSettings::compose() const {
  std::vector<std::string> variables = variables_of(environ);
  for (const auto& [name, value] : written_) {
    variables.push_back(base::format("{}={}", name, value));
  }
  return Settings::from_environment(pointers_to(variables).data());
}

}  // namespace weft::base
