#include "coll/resources.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/text.hpp"
#include "coll/selection.hpp"

namespace weft::coll {
namespace {

constexpr auto collective_count = static_cast<std::size_t>(Collective::count);

void add_choice(std::string& choices, std::string_view name) {
  choices += choices.empty() ? "" : ", ";
  choices += name;
}

Collective collective_named(std::string_view name) {
  std::string choices;
  for (std::size_t index = 0; index < collective_count; ++index) {
    const auto collective = static_cast<Collective>(index);
    if (name_of(collective) == name) {
      return collective;
    }
    add_choice(choices, name_of(collective));
  }
  base::fail(MPI_ERR_ARG, "WEFT_COLL_ALGORITHMS: there is no collective \"{}\"; the choices are {}",
             name, choices);
}

const Rule& rule_named(Collective collective, std::string_view name) {
  std::string choices;
  for (const Rule& rule : rules_of(collective)) {
    if (rule.name == name) {
      return rule;
    }
    add_choice(choices, rule.name);
  }
  base::fail(MPI_ERR_ARG, "WEFT_COLL_ALGORITHMS: {} has no algorithm \"{}\"; the choices are {}",
             name_of(collective), name, choices);
}

const Rule& parse_entry(std::string_view entry) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string_view::npos) {
    base::fail(MPI_ERR_ARG,
               "WEFT_COLL_ALGORITHMS: \"{}\" is not of the form collective=algorithm, as in "
               "allreduce=ring",
               entry);
  }
  return rule_named(collective_named(base::trim(entry.substr(0, equals))),
                    base::trim(entry.substr(equals + 1)));
}

}  // namespace

Resources::Resources(const base::Settings& settings)
    : stage_limit_{settings.coll_stage_limit}, forced_(collective_count, nullptr) {
  const std::string text = base::lower_case(settings.coll_algorithms);
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const std::string_view entry = base::trim(std::string_view{text}.substr(start, end - start));
    if (!entry.empty()) {
      const Rule& rule = parse_entry(entry);
      forced_[static_cast<std::size_t>(rule.collective)] = &rule;
    }
    start = end + 1;
  }
}

}  // namespace weft::coll
