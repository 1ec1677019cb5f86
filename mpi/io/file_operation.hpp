// A read or a write of a file, in its blocking, nonblocking and split forms.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "base/async/first_error.hpp"
#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "coll/call.hpp"
#include "mpi/io/access.hpp"
#include "mpi/io/file.hpp"
#include "mpi/io/two_phase/two_phase.hpp"
#include "mpi/io/work_queue.hpp"
#include "mpi/p2p/request.hpp"

namespace weft::io {

enum class Pointer { none, individual, shared };
enum class Coordination { independent, collective };

// Which of MPI's functions was called, whatever the form.
struct AccessKind {
  Direction direction;
  Pointer pointer;
  Coordination coordination;

  bool operator==(const AccessKind&) const = default;
};

struct AccessArgs {
  AccessKind kind;
  Offset offset = 0;  // If there is no pointer.

  // Checks the buffer argument. The other ranks of a collective call learn of what it throws.
  std::function<UserData()> data;
};

class FileOperation : base::Immovable {
 public:
  // Does what must happen in the order of the program's calls.
  FileOperation(File& file, const AccessArgs& args, coll::Form form);

  // Start it at once. The file stays open until it has ended, and is not needed after that.
  base::Task<> run(WorkQueue& work_queue, pml::Status& status);

 private:
  void prepare(const AccessArgs& args);

  base::Task<> run_independently();
  base::Task<> run_collectively();
  base::Task<> position_in_rank_order();
  base::Task<> move_alone();
  base::Task<> move_batches();
  base::Task<> move_batch(std::size_t& moved);
  base::Task<> move_batch_alone();
  base::Task<> move_collectively();
  base::Task<> move_batch_two_phase(const FileDomains& domains, bool has_batch);

  File& file_;
  AccessKind kind_;
  Hints hints_;
  std::optional<coll::Call> call_;  // If it is collective.
  Access access_;
  base::FirstError failure_;         // Held back until the ranks agree.
  bool all_have_succeeded_ = false;  // Known to every rank, so that they need not agree.
  WorkQueue* work_queue_ = nullptr;
};

void perform(File& file, const AccessArgs& args, MPI_Status* status);

// Its errors go to the file's handler.
std::unique_ptr<mpi::Request> make_request(File& file, const AccessArgs& args);

// A nonblocking operation that the file holds in place of the program.
class SplitCollective {
 public:
  static void begin(File& file, const AccessArgs& args);
  static void end(File& file, AccessKind kind, MPI_Status* status);

  // Throws the operation's error, or else one that says that it has not been ended.
  [[noreturn]] void throw_unended() const;

 private:
  void throw_if_failed() const;

  AccessKind kind_{};
  std::unique_ptr<mpi::Request> request_;
};

}  // namespace weft::io
