#include "launcher/remote/launch_spec.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "launcher/cli/usage.hpp"

namespace weft::launcher {
namespace {

constexpr char end_of_field = '.';
constexpr char escape = '%';
constexpr int absent = -1;

class Writer {
 public:
  void text(std::string_view field) {
    for (const unsigned char letter : field) {
      if (std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '/') {
        result_ += static_cast<char>(letter);
      } else {
        result_ += base::format("{}{:02x}", escape, letter);
      }
    }
    result_ += end_of_field;
  }

  template <class Number>
  void number(Number value) {
    text(std::to_string(static_cast<int>(value)));
  }

  template <class Number>
  void optional(std::optional<Number> value) {
    number(value ? static_cast<int>(*value) : absent);
  }

  void list(const std::vector<std::string>& fields) {
    number(fields.size());
    for (const std::string& field : fields) {
      text(field);
    }
  }

  const std::string& result() const { return result_; }

 private:
  std::string result_;
};

class Reader {
 public:
  explicit Reader(std::string_view encoded) : rest_{encoded} {}

  bool at_end() const { return rest_.empty(); }

  std::string text() {
    std::string field;
    for (char letter = take(1)[0]; letter != end_of_field; letter = take(1)[0]) {
      field += letter == escape ? take_escaped() : letter;
    }
    return field;
  }

  int number(int least = 0, int most = most_ranks) {
    return parse_number(text(), "a number in the job's description", least, most);
  }

  std::optional<int> count() {
    const int value = number(absent);
    return value > 0 ? std::optional{value} : std::nullopt;
  }

  std::optional<topo::Level> level() {
    const int value = number(absent, topo::levels.size() - 1);
    return value == absent ? std::nullopt : std::optional{topo::levels.at(value)};
  }

  std::vector<std::string> list(int least) {
    std::vector<std::string> fields;
    for (int left = number(least); left > 0; --left) {
      fields.push_back(text());
    }
    return fields;
  }

  Environment variables() { return environment_from(pointers_to(list(0)).data()); }

 private:
  std::string_view take(std::size_t size) {
    if (rest_.size() < size) {
      throw_usage_error("the job's description is cut short; do all hosts have the same Weft?");
    }
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  char take_escaped() {
    const std::string_view digits = take(2);
    unsigned char letter = 0;
    std::from_chars(digits.begin(), digits.end(), letter, 16);
    return static_cast<char>(letter);
  }

  std::string_view rest_;
};

// Each run of consecutive ranks of one program on one node is three numbers.
void write_ranks(Writer& writer, const std::vector<Placement::Rank>& ranks) {
  for (auto first = ranks.begin(); first != ranks.end();) {
    const auto last = std::find_if(first, ranks.end(), [first](const Placement::Rank& rank) {
      return rank.program != first->program || rank.node != first->node;
    });
    writer.number(first->program);
    writer.number(first->node);
    writer.number(last - first);
    first = last;
  }
}

Placement read_ranks(Reader& reader, int programs) {
  Placement placement;
  while (!reader.at_end()) {
    const int program = reader.number(0, programs - 1);
    const int node = reader.number(0, static_cast<int>(placement.nodes.size()));
    if (node == std::ssize(placement.nodes)) {
      placement.nodes.emplace_back();
    }
    for (int left = reader.number(1, most_ranks - placement.size()); left > 0; --left) {
      placement.add_rank(program, node);
    }
  }
  return placement;
}

}  // namespace

std::string encode(const Options& options, const Placement& placement) {
  Writer writer;
  writer.optional(options.policy.map_by);
  writer.optional(options.policy.ranks_per_part);
  writer.optional(options.policy.cores_per_rank);
  writer.optional(options.policy.bind_to);
  writer.number(options.policy.threads_are_cores);
  writer.number(options.policy.gpu_bind);
  writer.number(options.report_bindings);
  writer.list(entries_of(options.variables));
  writer.number(options.programs.size());
  for (const Program& program : options.programs) {
    writer.list(program.command);
    writer.text(program.directory);
    writer.list(entries_of(program.variables));
  }
  write_ranks(writer, placement.ranks);
  return writer.result();
}

LaunchSpec decode(std::string_view text) {
  Reader reader{text};
  Options options;
  options.policy.map_by = reader.level();
  options.policy.ranks_per_part = reader.count();
  options.policy.cores_per_rank = reader.count();
  options.policy.bind_to = reader.level();
  options.policy.threads_are_cores = reader.number() != 0;
  options.policy.gpu_bind = reader.number() != 0;
  options.report_bindings = reader.number() != 0;
  options.variables = reader.variables();
  const int programs = reader.number(1);
  while (std::ssize(options.programs) < programs) {
    Program& program = options.programs.emplace_back();
    program.command = reader.list(1);
    program.directory = reader.text();
    program.variables = reader.variables();
  }
  return {std::move(options), read_ranks(reader, programs)};
}

}  // namespace weft::launcher
