// A read or a write of a file, in its blocking, nonblocking and split forms.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "base/failure.hpp"
#include "base/immovable.hpp"
#include "base/task.hpp"
#include "coll/call.hpp"
#include "io/access.hpp"
#include "io/chores.hpp"
#include "io/file.hpp"
#include "io/merge.hpp"
#include "runtime/request.hpp"

namespace weft::io {

enum class Pointer { none, individual, shared };
enum class Scope { independent, collective };

// Which of MPI's functions was called, whatever the form.
struct Verb {
  Direction direction;
  Pointer pointer;
  Scope scope;

  bool operator==(const Verb&) const = default;
};

struct Order {
  Verb verb;
  Offset offset = 0;  // If there is no pointer.

  // Checks the buffer argument. The other ranks of a collective call learn of what it throws.
  std::function<UserData()> data;
};

class Operation : base::Immovable {
 public:
  // Does what must happen in the order of the program's calls.
  Operation(File& file, const Order& order, coll::Form form);

  // Start it at once. The file stays open until it has ended, and is not needed after that.
  base::Task<> run(Chores& chores, pml::Status& status);

 private:
  void prepare(const Order& order);

  base::Task<> run_independently();
  base::Task<> run_collectively();
  base::Task<> place_in_rank_order();
  base::Task<> move_alone();
  base::Task<> move_batches();
  base::Task<> move_batch(std::size_t& moved);
  base::Task<> move_batch_alone();
  base::Task<> move_together();
  base::Task<> merge_batch(const Plan& plan, bool has_batch);

  File& file_;
  Verb verb_;
  Hints hints_;
  std::optional<coll::Call> call_;  // If it is collective.
  Access access_;
  base::Failure failure_;            // Held back until the ranks agree.
  bool all_have_succeeded_ = false;  // Known to every rank, so that they need not agree.
  Chores* chores_ = nullptr;
};

void perform(File& file, const Order& order, MPI_Status* status);

// Its errors go to the file's handler.
std::unique_ptr<runtime::Request> make_request(File& file, const Order& order);

// A nonblocking operation that the file holds in place of the program.
class SplitCollective {
 public:
  static void begin(File& file, const Order& order);
  static void end(File& file, Verb verb, MPI_Status* status);

  // Throws the operation's error, or else one that says that it has not been ended.
  [[noreturn]] void refuse_unended() const;

 private:
  void throw_if_failed() const;

  Verb verb_{};
  std::unique_ptr<runtime::Request> request_;
};

}  // namespace weft::io
