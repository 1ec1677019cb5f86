// Random epochs of accesses, compared with a serial model. Every rank draws the whole plan from the
// same seed and applies it to the model, and makes the calls that are its own.
#include <array>
#include <cstdlib>
#include <deque>
#include <numeric>
#include <random>
#include <string>

#include "mpi/rma/windows.hpp"

namespace weft::test {
namespace {

using Random = std::mt19937;

// Room for an access of several steps, spread out.
constexpr int model_words = 150'000;
constexpr int long_access = 70'000;
constexpr int accesses_per_epoch = 8;

int below(Random& random, int limit) {
  return static_cast<int>(random() % limit);
}

// Some words among those of a span, in the order of a datatype.
struct Selection {
  enum class Shape { contiguous, strided, backwards, resized, scattered, nested, count };

  Selection(Random& random, int length)
      : shape{length == long_access ? below(random, 2) : below(random, int(Shape::count))},
        indices(length),
        span{shape == Shape::contiguous ? length : 2 * length} {
    if (shape == Shape::nested && length % 3 != 0) {
      shape = Shape::scattered;
    }
    for (int position = 0; position < length; ++position) {
      indices[position] = index_of(position, length);
    }
    if (shape == Shape::scattered) {
      std::shuffle(indices.begin(), indices.end(), random);
    }
  }

  int index_of(int position, int length) const {
    switch (shape) {
      case Shape::contiguous:
        return position;
      case Shape::backwards:
        return 2 * (length - 1 - position);
      case Shape::nested:
        return position / 3 * 6 + inner_indices[position % 3];
      default:
        return 2 * position;
    }
  }

  // Where the datatype's origin lies in the span.
  int origin() const { return shape == Shape::backwards ? indices.front() : 0; }

  static constexpr std::array inner_indices{4, 0, 1};

  Shape shape;
  std::vector<int> indices;
  int span;
};

// A selection as a count and a datatype, which is freed as soon as the call has returned.
class Described : base::Immovable {
 public:
  explicit Described(const Selection& selection) {
    const int length = static_cast<int>(selection.indices.size());
    switch (selection.shape) {
      case Selection::Shape::contiguous:
        count = length;
        return;
      case Selection::Shape::resized:
        count = length;
        MPI_Type_create_resized(MPI_UNSIGNED, 0, 2 * sizeof(unsigned), &type);
        break;
      case Selection::Shape::scattered:
        MPI_Type_create_indexed_block(length, 1, selection.indices.data(), MPI_UNSIGNED, &type);
        break;
      case Selection::Shape::nested:
        make_nested(length / 3);
        break;
      default:
        MPI_Type_vector(length, 1, selection.shape == Selection::Shape::backwards ? -2 : 2,
                        MPI_UNSIGNED, &type);
    }
    MPI_Type_commit(&type);
  }

  ~Described() {
    if (type != MPI_UNSIGNED) {
      MPI_Type_free(&type);
    }
  }

  int count = 1;
  MPI_Datatype type = MPI_UNSIGNED;

 private:
  void make_nested(int groups) {
    MPI_Datatype inner = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(3, 1, Selection::inner_indices.data(), MPI_UNSIGNED, &inner);
    MPI_Type_create_hvector(groups, 1, 6 * sizeof(unsigned), inner, &type);
    MPI_Type_free(&inner);
  }
};

// One of an origin's buffers, and what it must hold after the epoch.
struct Side {
  Side(Random& random, int length, const std::vector<MemoryKind>& kinds)
      : selection{random, length},
        kind{kinds[below(random, static_cast<int>(kinds.size()))]},
        expected(selection.span) {
    std::iota(expected.begin(), expected.end(), static_cast<unsigned>(random()));
  }

  unsigned& word(std::size_t position) { return expected[selection.indices[position]]; }

  void* make_real() {
    memory = Memory::holding(kind, expected, own_placement());
    return memory->data() + selection.origin() * sizeof(unsigned);
  }

  Selection selection;
  MemoryKind kind;
  Words expected;
  std::optional<Memory> memory;
};

struct TargetRange {
  int target;
  int start;
  Selection selection;
};

unsigned combined(MPI_Op op, unsigned held, unsigned operand) {
  if (op == MPI_SUM) {
    return held + operand;
  }
  if (op == MPI_BXOR) {
    return held ^ operand;
  }
  if (op == MPI_MIN) {
    return std::min(held, operand);
  }
  return op == MPI_REPLACE ? operand : held;
}

enum class Sync { fence, post_and_start, lock, lock_all };

class WindowModel {
 public:
  WindowModel(WindowKind kind, unsigned seed, MPI_Info info, int longest)
      : random_{seed}, longest_{longest}, window_{kind, initial_words(), info} {}

  void run_epochs(Sync sync) {
    CAPTURE(static_cast<int>(sync));
    is_passive_ = sync == Sync::lock || sync == Sync::lock_all;
    used_.assign(size(), 0);
    open(sync);
    for (int access = 0; access < accesses_per_epoch; ++access) {
      draw_access();
    }
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
    close(sync);

    // An epoch's end is all that the origin's buffers, and in active epochs the window, wait for.
    for (const Side& side : sides_) {
      if (side.memory) {
        REQUIRE(side.memory->mismatch(std::as_bytes(std::span{side.expected})) == "");
      }
    }
    sides_.clear();
    const Words words = is_passive_ ? window_.read_after_all() : window_.read();
    REQUIRE(mismatch(std::as_bytes(std::span{words}), std::as_bytes(std::span{model_[rank()]})) ==
            "");
    REQUIRE(window_.guards_intact());
    MPI_Barrier(MPI_COMM_WORLD);
  }

 private:
  static Words initial_words() {
    Words words(model_words);
    std::iota(words.begin(), words.end(), 1U);
    return words;
  }

  void open(Sync sync) {
    if (sync == Sync::fence) {
      MPI_Win_fence(MPI_MODE_NOPRECEDE, window_);
    } else if (sync == Sync::post_and_start) {
      MPI_Win_post(everyone_, 0, window_);
      MPI_Win_start(everyone_, 0, window_);
    } else if (sync == Sync::lock_all) {
      MPI_Win_lock_all(0, window_);
    } else {
      for (const int target : all_ranks()) {
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window_);
      }
    }
  }

  void close(Sync sync) {
    if (sync == Sync::fence) {
      MPI_Win_fence(MPI_MODE_NOSUCCEED, window_);
    } else if (sync == Sync::post_and_start) {
      MPI_Win_complete(window_);
      MPI_Win_wait(window_);
    } else if (sync == Sync::lock_all) {
      MPI_Win_unlock_all(window_);
    } else {
      for (const int target : all_ranks()) {
        MPI_Win_unlock(target, window_);
      }
    }
  }

  // On both sides of each limit at which the path or the protocol changes.
  int draw_length() {
    const std::array lengths{1, 1, 2, 3, 6, 30, 99, 1023, 1026, 2100, long_access};
    const int choices = below(random_, 3) == 0 ? lengths.size() : lengths.size() - 1;
    return std::min(lengths[below(random_, choices)], longest_);
  }

  // No two target ranges of one epoch overlap.
  void draw_access() {
    const int target = below(random_, size());
    const int origin = below(random_, size());
    const TargetRange target_range{target, used_[target], {random_, draw_length()}};
    if (target_range.start + target_range.selection.span > model_words) {
      return;
    }
    used_[target] += target_range.selection.span;

    // Some paths open only once a flush has shown that the lock is held.
    if (below(random_, 2) == 0 && is_passive_ && origin == rank()) {
      MPI_Win_flush(target, window_);
    }
    const int choice = below(random_, 5);
    if (choice < 2) {
      transfer(origin, target_range, choice == 0);
    } else if (choice == 2) {
      for (const int each : all_ranks()) {
        update(each, target_range, MPI_SUM, false);
      }
    } else {
      draw_ordered_updates(origin, target_range);
    }
  }

  void draw_ordered_updates(int origin, const TargetRange& target_range) {
    const std::array ops{MPI_SUM, MPI_BXOR, MPI_MIN, MPI_REPLACE, MPI_NO_OP};
    for (int left = 2 + below(random_, 3); left > 0; --left) {
      MPI_Op op = ops[below(random_, ops.size())];
      update(origin, target_range, op, below(random_, 2) == 0 || op == MPI_NO_OP);
    }
    compare_and_swap(origin, target_range);
  }

  Side& draw_side(std::size_t length) {
    return sides_.emplace_back(random_, static_cast<int>(length), kinds_);
  }

  unsigned& modelled(const TargetRange& target_range, std::size_t position) {
    return model_[target_range.target]
                 [target_range.start + target_range.selection.indices[position]];
  }

  MPI_Aint displacement_of(const TargetRange& target_range) const {
    return window_.at(target_range.target, target_range.start + target_range.selection.origin());
  }

  // Null for the form without a request.
  MPI_Request* draw_request(int origin) {
    const bool wanted = below(random_, 2) == 0 && is_passive_ && origin == rank();
    return wanted ? &requests_.emplace_back() : nullptr;
  }

  template <class Plain, class WithRequest, class... Arguments>
  void call(MPI_Request* request, Plain plain, WithRequest with_request, Arguments... arguments) {
    if (request == nullptr) {
      plain(arguments..., window_);
    } else {
      with_request(arguments..., window_, request);
    }
  }

  void transfer(int origin, const TargetRange& target_range, bool puts) {
    Side& side = draw_side(target_range.selection.indices.size());
    MPI_Request* request = draw_request(origin);
    if (origin == rank()) {
      const Described ours{side.selection};
      const Described theirs{target_range.selection};
      const auto make = [&](auto plain, auto with_request) {
        call(request, plain, with_request, side.make_real(), ours.count, ours.type,
             target_range.target, displacement_of(target_range), theirs.count, theirs.type);
      };
      puts ? make(MPI_Put, MPI_Rput) : make(MPI_Get, MPI_Rget);
    }
    for (std::size_t position = 0; position < target_range.selection.indices.size(); ++position) {
      if (puts) {
        modelled(target_range, position) = side.word(position);
      } else {
        side.word(position) = modelled(target_range, position);
      }
    }
  }

  void update(int origin, const TargetRange& target_range, MPI_Op op, bool fetches) {
    const std::size_t length = target_range.selection.indices.size();
    Side& operand = draw_side(length);
    Side* result = fetches ? &draw_side(length) : nullptr;
    MPI_Request* request = draw_request(origin);
    if (origin == rank()) {
      const Described ours{operand.selection};
      const Described theirs{target_range.selection};
      if (fetches) {
        const Described back{result->selection};
        call(request, MPI_Get_accumulate, MPI_Rget_accumulate, operand.make_real(), ours.count,
             ours.type, result->make_real(), back.count, back.type, target_range.target,
             displacement_of(target_range), theirs.count, theirs.type, op);
      } else {
        call(request, MPI_Accumulate, MPI_Raccumulate, operand.make_real(), ours.count, ours.type,
             target_range.target, displacement_of(target_range), theirs.count, theirs.type, op);
      }
    }
    for (std::size_t position = 0; position < length; ++position) {
      unsigned& held = modelled(target_range, position);
      if (fetches) {
        result->word(position) = held;
      }
      held = combined(op, held, operand.word(position));
    }
  }

  // On the target range's first word.
  void compare_and_swap(int origin, const TargetRange& target_range) {
    Side& fresh = draw_side(1);
    Side& guess = draw_side(1);
    Side& result = draw_side(1);
    unsigned& held = modelled(target_range, 0);
    guess.word(0) = held + below(random_, 2);
    if (origin == rank()) {
      MPI_Compare_and_swap(
          fresh.make_real(), guess.make_real(), result.make_real(), MPI_UNSIGNED,
          target_range.target,
          window_.at(target_range.target, target_range.start + target_range.selection.indices[0]),
          window_);
    }
    result.word(0) = held;
    held = held == guess.word(0) ? fresh.word(0) : held;
  }

  Random random_;
  int longest_;
  Window window_;
  std::vector<MemoryKind> kinds_ = host_and_device();
  Group everyone_ = group_of(MPI_COMM_WORLD);
  std::vector<Words> model_{static_cast<std::size_t>(size()), initial_words()};

  bool is_passive_ = false;
  std::vector<int> used_;
  std::deque<Side> sides_;
  std::vector<MPI_Request> requests_;
};

void run_every_sync(WindowKind kind, unsigned seed, MPI_Info info, int longest) {
  CAPTURE(kind, seed);
  WindowModel model{kind, seed, info, longest};
  for (const Sync sync : {Sync::fence, Sync::lock, Sync::post_and_start, Sync::lock_all}) {
    model.run_epochs(sync);
  }
}

// TEST_SEED=N draws other plans.
unsigned first_seed() {
  const char* chosen = std::getenv("TEST_SEED");
  return chosen == nullptr ? 0 : 1000 * std::stoul(chosen);
}

}  // namespace

TEST_CASE("random accesses leave every window and buffer as a serial model does") {
  unsigned seed = first_seed();
  for (const WindowKind kind : window_kinds(host_and_device())) {
    run_every_sync(kind, ++seed, MPI_INFO_NULL, long_access);
  }
}

TEST_CASE("a window may be pinned, managed, pool or VMM memory") {
  unsigned seed = first_seed() + 100;
  for (const MemoryKind memory : memory_kinds()) {
    if (memory != MemoryKind::host && memory != MemoryKind::device) {
      ++seed;
      CAPTURE(memory, seed);
      WindowModel{{MPI_WIN_FLAVOR_CREATE, memory}, seed, MPI_INFO_NULL, 2100}.run_epochs(
          Sync::lock_all);
    }
  }
}

TEST_CASE("the network's atomics give what the model does") {
  run_every_sync({MPI_WIN_FLAVOR_ALLOCATE}, first_seed() + 200,
                 info_with("acc_single_intrinsic", "true"), 6);
}

}  // namespace weft::test
