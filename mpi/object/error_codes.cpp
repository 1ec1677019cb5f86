#include "mpi/object/error_codes.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>

#include "mpi/object/error_classes.hpp"

namespace weft::mpi {
namespace {

constexpr std::size_t longest_text = MPI_MAX_ERROR_STRING - 1;

// A plain array, so that it is still there for a thread's last destructors.
struct LatestError {
  int code = MPI_SUCCESS;
  std::array<char, longest_text + 1> cause{};
};

thread_local LatestError latest_error;

}  // namespace

ErrorCodes& ErrorCodes::of_process() {
  // Never destroyed, because programs call MPI from their own static destructors.
  static auto& codes = *new ErrorCodes;
  return codes;
}

int ErrorCodes::class_of(int code) const {
  if (find_standard_class(code) != nullptr) {
    return code;
  }
  return added(code).error_class;
}

std::string ErrorCodes::text_of(int code) const {
  if (const ErrorClass* standard = find_standard_class(code)) {
    std::string text = base::format("{}: {}", standard->name, standard->meaning);
    if (code != MPI_SUCCESS && code == latest_error.code) {
      text += base::format(" (last from {})", latest_error.cause.data());
    }
    return text;
  }
  return added(code).text;
}

std::string ErrorCodes::describe(int code) const {
  if (const ErrorClass* standard = find_standard_class(code)) {
    return std::string{standard->name};
  }
  const auto entry = added_.find(code);
  if (entry == added_.end() || entry->second.text.empty()) {
    return base::format("error code {}", code);
  }
  return base::format("error code {} ({})", code, entry->second.text);
}

int ErrorCodes::add_class() {
  last_class_ = next_code();
  added_.emplace(last_class_, Added{last_class_});
  return last_class_;
}

int ErrorCodes::add_code(int error_class) {
  if (find_standard_class(error_class) == nullptr) {
    check_is_class(error_class);
  }
  const int code = next_code();
  added_.emplace(code, Added{error_class});
  return code;
}

void ErrorCodes::set_text(int code, std::string_view text) {
  if (text.size() > longest_text) {
    base::fail(MPI_ERR_ARG, "the error string has {} characters; the limit is {}", text.size(),
               longest_text);
  }
  added(code);
  added_.at(code).text = text;
}

void ErrorCodes::remove_class(int error_class) {
  check_is_class(error_class);
  int last_remaining = MPI_ERR_LASTCODE;
  for (const auto& [code, entry] : added_) {
    if (code == error_class) {
      continue;
    }
    if (entry.error_class == error_class) {
      base::fail(MPI_ERR_ARG, "error class {} still has code {}; remove that first", error_class,
                 code);
    }
    last_remaining = std::max(last_remaining, entry.error_class);
  }
  remove(error_class);
  last_class_ = last_remaining;
}

void ErrorCodes::remove_code(int code) {
  if (added(code).error_class == code) {
    base::fail(MPI_ERR_ARG, "{} is an error class; MPI_Remove_error_class removes those", code);
  }
  remove(code);
}

void ErrorCodes::remove_text(int code) {
  if (added(code).text.empty()) {
    base::fail(MPI_ERR_ARG, "error code {} has no string", code);
  }
  added_.at(code).text.clear();
}

int ErrorCodes::next_code() const {
  const int last = added_.empty() ? MPI_ERR_LASTCODE : added_.rbegin()->first;
  if (last == std::numeric_limits<int>::max()) {
    base::fail(MPI_ERR_OTHER, "every error code up to {} is in use", last);
  }
  return last + 1;
}

const ErrorCodes::Added& ErrorCodes::added(int code) const {
  const auto entry = added_.find(code);
  if (entry != added_.end()) {
    return entry->second;
  }
  if (find_standard_class(code) != nullptr) {
    base::fail(MPI_ERR_ARG, "{} is predefined, and cannot be changed", describe(code));
  }
  base::fail(MPI_ERR_ARG, "{} is not an error code", code);
}

void ErrorCodes::check_is_class(int code) const {
  if (added(code).error_class != code) {
    base::fail(MPI_ERR_ARG, "{} is an error code, not an error class", code);
  }
}

void ErrorCodes::remove(int code) {
  if (!added(code).text.empty()) {
    base::fail(MPI_ERR_ARG, "error code {} still has a string; remove that first", code);
  }
  added_.erase(code);
}

void remember_cause(std::string_view call, const base::Error& error) {
  latest_error = {.code = error.code()};
  // The error may be that memory has run out.
  std::snprintf(latest_error.cause.data(), longest_text + 1, "%.*s: %s",
                static_cast<int>(call.size()), call.data(), error.what());
}

}  // namespace weft::mpi
