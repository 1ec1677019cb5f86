#include "diag/mpit/control_variables.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/config/process_settings.hpp"
#include "base/error.hpp"
#include "diag/mpit/elements.hpp"

namespace weft::mpit {
namespace {

using base::Setting;
using base::Settings;

// Enough for any path. A longer value from the environment gets more.
constexpr std::size_t least_text_room = 4096;

template <class Value>
bool holds(const Setting& setting) {
  return std::holds_alternative<Value Settings::*>(setting.member);
}

template <class Value>
Value current_value(const Setting& setting) {
  return base::ProcessSettings::instance().current().*std::get<Value Settings::*>(setting.member);
}

int current_item(const Setting& setting) {
  if (holds<bool>(setting)) {
    return current_value<bool>(setting) ? 1 : 0;
  }
  const std::vector<std::string_view> items = items_of(setting);
  return static_cast<int>(std::ranges::find(items, current_value<std::string>(setting)) -
                          items.begin());
}

std::string_view item_numbered(const Setting& setting, int number) {
  const std::vector<std::string_view> items = items_of(setting);
  if (number < 0 || std::cmp_greater_equal(number, items.size())) {
    base::fail(MPI_T_ERR_INVALID, "{} takes 0 to {}, not {}", setting.name, items.size() - 1,
               number);
  }
  return items[number];
}

}  // namespace

MPI_Datatype datatype_of(const Setting& setting) {
  if (holds<std::size_t>(setting)) {
    return MPI_UNSIGNED_LONG_LONG;
  }
  if (holds<double>(setting)) {
    return MPI_DOUBLE;
  }
  return holds<bool>(setting) || !setting.choices.empty() ? MPI_INT : MPI_CHAR;
}

std::vector<std::string_view> items_of(const Setting& setting) {
  if (holds<bool>(setting)) {
    return {"off", "on"};
  }
  return base::split(setting.choices, "|");
}

ControlHandle::ControlHandle(const Setting& setting) : setting_{setting} {
  if (datatype_of(setting) == MPI_CHAR) {
    const std::size_t needed = current_value<std::string>(setting).size() + 1;
    count_ = static_cast<int>(std::max(least_text_room, needed));
  }
}

void ControlHandle::read(void* buffer) const {
  MPI_Datatype type = datatype_of(setting_);
  if (type == MPI_INT) {
    store_element(buffer, 0, current_item(setting_));
  } else if (type == MPI_UNSIGNED_LONG_LONG) {
    store_element<unsigned long long>(buffer, 0, current_value<std::size_t>(setting_));
  } else if (type == MPI_DOUBLE) {
    store_element(buffer, 0, current_value<double>(setting_));
  } else {
    const std::string text = current_value<std::string>(setting_).substr(0, count_ - 1);
    std::memcpy(buffer, text.c_str(), text.size() + 1);
  }
}

void ControlHandle::write(const void* buffer) const {
  if (!base::ProcessSettings::instance().write(std::string{setting_.name}, text_in(buffer))) {
    base::fail(MPI_T_ERR_CVAR_SET_NOT_NOW, "{} can be set only before MPI starts", setting_.name);
  }
}

// As a user would type it, so that it is checked as the environment's values are.
std::string ControlHandle::text_in(const void* buffer) const {
  MPI_Datatype type = datatype_of(setting_);
  if (type == MPI_INT) {
    return std::string{item_numbered(setting_, load_element<int>(buffer, 0))};
  }
  if (type == MPI_UNSIGNED_LONG_LONG) {
    return std::to_string(load_element<unsigned long long>(buffer, 0));
  }
  if (type == MPI_DOUBLE) {
    return base::format("{:.9f}", load_element<double>(buffer, 0));
  }
  const auto* text = static_cast<const char*>(buffer);
  if (std::cmp_equal(strnlen(text, count_), count_)) {
    base::fail(MPI_T_ERR_INVALID, "{} takes {} characters at most", setting_.name, count_ - 1);
  }
  return text;
}

}  // namespace weft::mpit
