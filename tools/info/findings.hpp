// What a check of the doctor has to say.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::info {

enum class Status { ok, problem, unchecked };

struct Finding {
  Status status = Status::ok;
  std::string detail;  // What was found, or why it could not be.
  std::string effect;  // Only a problem has these two.
  std::string remedy;

  bool operator==(const Finding&) const = default;
};

// A check looks at several devices, and is ok only if it has nothing else to say of any.
class Findings {
 public:
  static Findings ok(std::string detail) { return Findings{}.or_ok(std::move(detail)); }
  static Findings unchecked(std::string reason);
  static Findings problem(std::string detail, std::string_view effect, std::string_view remedy);

  // Findings with the same status and advice become one.
  void add_problem(std::string detail, std::string_view effect, std::string_view remedy);
  void add_unchecked(std::string reason);

  Findings or_ok(std::string detail) const;

  const std::vector<Finding>& list() const { return list_; }

 private:
  void add(Finding finding);

  std::vector<Finding> list_;
};

// "a, b, c"
std::string joined(const std::vector<std::string>& words, std::string_view separator = ", ");

// "1 GPU", "2 GPUs"
std::string counted(std::size_t count, std::string_view noun);

}  // namespace weft::info
