#include "diag/mpit/performance_variables.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>

#include "base/error.hpp"
#include "diag/mpit/elements.hpp"

namespace weft::mpit {
namespace {

using Variables = std::vector<PerformanceVariable>;

// Its nanoseconds still fit a signed 64-bit integer.
constexpr double longest_timer_seconds = 9e9;

struct Wording {
  std::string prefix;
  std::string_view counted;  // The last word of the counter's name.
  std::string subject;
};

// `source` is a call or a path.
template <class Source>
void add_totals(Variables& variables, Topic topic, Source source, const Wording& wording) {
  const auto add = [&](std::string_view suffix, std::string_view what, int variable_class,
                       auto field) {
    variables.push_back({base::format("{}_{}", wording.prefix, suffix),
                         base::format("The {} of {}.", what, wording.subject), variable_class,
                         topic, [source, field] {
                           return Readings{static_cast<std::uint64_t>(totals_of(source).*field)};
                         }});
  };
  add(wording.counted, "number", MPI_T_PVAR_CLASS_COUNTER, &profile::Totals::count);
  add("bytes", "bytes", MPI_T_PVAR_CLASS_AGGREGATE, &profile::Totals::bytes);
  add("time", "seconds", MPI_T_PVAR_CLASS_TIMER, &profile::Totals::time);
}

Readings waiting_by_rank() {
  const std::vector<base::Nanoseconds> times = profile::waiting_times();
  return {times.begin(), times.end()};
}

Readings waiting_in_all() {
  const Readings times = waiting_by_rank();
  return {std::reduce(times.begin(), times.end())};
}

Variables list_variables() {
  Variables variables{
      {"waiting_time", "The seconds that calls spent waiting for other processes.",
       MPI_T_PVAR_CLASS_TIMER, Topic::waiting, waiting_in_all},
      {"waiting_time_by_rank", "The seconds that calls spent waiting for each rank of the job.",
       MPI_T_PVAR_CLASS_TIMER, Topic::waiting, waiting_by_rank}};
  for (std::size_t index = 0; index < profile::path_count; ++index) {
    const auto [word, title] = profile::path_names[index];
    add_totals(variables, Topic::paths, static_cast<profile::Path>(index),
               {base::format("path_{}", word), "transfers",
                base::format("the transfers to this process on the path \"{}\"", title)});
  }
  for (std::size_t index = 0; index < profile::call_names().size(); ++index) {
    const char* name = profile::call_names()[index];
    add_totals(variables, Topic::calls, static_cast<profile::Call>(index),
               {name, "calls", base::format("the calls of {}", name)});
  }
  return variables;
}

}  // namespace

MPI_Datatype PerformanceVariable::datatype() const {
  return variable_class == MPI_T_PVAR_CLASS_TIMER ? MPI_DOUBLE : MPI_UNSIGNED_LONG_LONG;
}

// They are never destroyed, because tools read their variables in exit handlers.
std::span<const PerformanceVariable> performance_variables() {
  static const auto* const variables = new Variables{list_variables()};
  return *variables;
}

PerformanceHandle::PerformanceHandle(const PerformanceVariable& variable)
    : variable_{variable}, seen_{variable.read()}, value_(seen_.size()) {}

void PerformanceHandle::start() {
  update_value();
  if (!started_) {
    started_.emplace();
  }
}

void PerformanceHandle::stop() {
  update_value();
  started_.reset();
}

void PerformanceHandle::reset() {
  update_value();
  std::ranges::fill(value_, 0);
}

void PerformanceHandle::read(void* buffer) {
  update_value();
  for (std::size_t index = 0; index < value_.size(); ++index) {
    if (variable_.datatype() == MPI_DOUBLE) {
      store_element(buffer, index, static_cast<double>(value_[index]) / base::second);
    } else {
      store_element<unsigned long long>(buffer, index, value_[index]);
    }
  }
}

// What is counted between the read and the reset stays in the counter for the next read.
void PerformanceHandle::read_and_reset(void* buffer) {
  read(buffer);
  std::ranges::fill(value_, 0);
}

void PerformanceHandle::write(const void* buffer) {
  Readings written(value_.size());
  for (std::size_t index = 0; index < written.size(); ++index) {
    if (variable_.datatype() != MPI_DOUBLE) {
      written[index] = load_element<unsigned long long>(buffer, index);
    } else if (const auto seconds = load_element<double>(buffer, index);
               seconds >= 0 && seconds <= longest_timer_seconds) {
      written[index] = std::llround(seconds * base::second);
    } else {
      base::fail(MPI_T_ERR_INVALID, "{} cannot be {} seconds", variable_.name, seconds);
    }
  }
  update_value();
  value_ = written;
}

// A counter may have gained elements since the handle was made, but never loses any.
void PerformanceHandle::update_value() {
  const Readings now = variable_.read();
  for (std::size_t index = 0; index < value_.size(); ++index) {
    value_[index] += started_ ? now[index] - seen_[index] : 0;
    seen_[index] = now[index];
  }
}

}  // namespace weft::mpit
