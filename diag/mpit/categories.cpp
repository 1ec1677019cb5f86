#include "diag/mpit/categories.hpp"

#include <numeric>

#include "base/config/settings.hpp"
#include "diag/mpit/performance_variables.hpp"

namespace weft::mpit {
namespace {

std::vector<int> indices_from(int first, std::size_t end) {
  std::vector<int> indices(end - first);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

Category category_of(Topic topic, std::string_view name, std::string_view description) {
  Category category{name, description};
  for (const int index : indices_from(0, performance_variables().size())) {
    if (performance_variables()[index].topic == topic) {
      category.performance_variables.push_back(index);
    }
  }
  return category;
}

std::vector<Category> list_categories() {
  std::vector<Category> all{
      {"weft", "All of Weft's variables."},
      {"settings", "The settings, which can be written while MPI is not running.",
       indices_from(0, base::settings_table().size())},
      category_of(Topic::calls, "calls", "Calls, bytes and time for each MPI function."),
      category_of(Topic::paths, "paths", "Transfers, bytes and time for each path."),
      category_of(Topic::waiting, "waiting", "The time spent waiting for other processes."),
  };
  all.front().categories = indices_from(1, all.size());
  return all;
}

}  // namespace

// They are never destroyed, because tools read their variables in exit handlers.
std::span<const Category> categories() {
  static const auto* const all = new std::vector<Category>(list_categories());
  return *all;
}

}  // namespace weft::mpit
