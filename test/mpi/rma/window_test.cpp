// Windows as objects, and what they refuse. The other window_*.cpp have the rest.
#include <array>
#include <cstdint>
#include <limits>
#include <numeric>
#include <string>

#include "mpi/rma/windows.hpp"

namespace weft::test {
namespace {

template <class Value>
Value attribute_of(MPI_Win window, int key) {
  Value* value = nullptr;
  int found = 0;
  MPI_Win_get_attr(window, key, &value, &found);
  REQUIRE(found == 1);
  return *value;
}

std::string hint_of(MPI_Win window, const char* key) {
  Info info;
  MPI_Win_get_info(window, info.out());
  return value_of(info, key);
}

struct Part {
  MPI_Aint bytes = -1;
  int unit = -1;
  char* start = nullptr;
};

Part shared_part(MPI_Win window, int owner) {
  Part part;
  MPI_Win_shared_query(window, owner, &part.bytes, &part.unit, &part.start);
  return part;
}

int put_words(const Window& window, int target, MPI_Aint index, int count) {
  static const Words words(4000, 7);
  return error_class(MPI_Put(words.data(), count, MPI_UNSIGNED, target, window.at(target, index),
                             count, MPI_UNSIGNED, window));
}

// A dynamic window's target may be the first to know, and then the flush tells.
int outcome_of(int code, int target, MPI_Win window) {
  const int flushed = MPI_Win_flush(target, window);
  return error_class(code != MPI_SUCCESS ? code : flushed);
}

struct Raised {
  MPI_Win window = MPI_WIN_NULL;
  int code = MPI_SUCCESS;
} raised;

void note_raised(MPI_Win* window, int* code, ...) {
  raised = {*window, *code};
}

}  // namespace

TEST_CASE("a window knows its memory, flavour, group and name") {
  for (const WindowKind kind : window_kinds(host_and_device())) {
    CAPTURE(kind);
    const Window window{kind, Words(5)};
    const bool dynamic = kind.flavor == MPI_WIN_FLAVOR_DYNAMIC;
    void* base = &base;
    int found = 0;
    MPI_Win_get_attr(window, MPI_WIN_BASE, &base, &found);
    CHECK(base == (dynamic ? MPI_BOTTOM : window.data()));
    CHECK(attribute_of<MPI_Aint>(window, MPI_WIN_SIZE) == (dynamic ? 0 : 20));
    CHECK(attribute_of<int>(window, MPI_WIN_DISP_UNIT) == (dynamic ? 1 : 4));
    CHECK(attribute_of<int>(window, MPI_WIN_CREATE_FLAVOR) == kind.flavor);
    CHECK(attribute_of<int>(window, MPI_WIN_MODEL) == MPI_WIN_UNIFIED);
    CHECK(MPI_Win_fromint(MPI_Win_toint(window)) == MPI_Win{window});

    Group group;
    MPI_Win_get_group(window, group.out());
    int likeness = 0;
    MPI_Group_compare(group, group_of(MPI_COMM_WORLD), &likeness);
    CHECK(likeness == MPI_IDENT);

    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    int length = -1;
    MPI_Win_set_name(window, "halo ");
    MPI_Win_get_name(window, name.data(), &length);
    CHECK(std::string(name.data(), length) == "halo");
  }
}

TEST_CASE("freeing a window deletes its attributes") {
  const auto count_deletion = [](MPI_Win, int, void* value, void*) {
    ++*static_cast<int*>(value);
    return int{MPI_SUCCESS};
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, nullptr);
  int deletions = 0;
  {
    const Window window{{MPI_WIN_FLAVOR_ALLOCATE}, {}};
    MPI_Win_set_attr(window, key, &deletions);
    MPI_Win_delete_attr(window, key);
    MPI_Win_set_attr(window, key, &deletions);
    CHECK(attribute_of<int>(window, key) == 1);
    MPI_Win_free_keyval(&key);
  }
  CHECK(deletions == 2);
}

TEST_CASE("a window reports the hints that it has taken") {
  const Info given = info_with("accumulate_ordering", "raw,waw");
  MPI_Info_set(given, "no_locks", "perhaps");
  MPI_Info_set(given, "colour", "red");
  MPI_Info_set(given, "mpi_minimum_memory_alignment", "1048576");
  const Window window{{MPI_WIN_FLAVOR_ALLOCATE}, Words(3), given};
  CHECK(hint_of(window, "accumulate_ordering") == "raw,waw");
  CHECK(hint_of(window, "no_locks") == "false");
  CHECK(hint_of(window, "colour") == "(none)");
  CHECK(reinterpret_cast<std::uintptr_t>(window.data()) % 1048576 == 0);

  for (const char* bad : {"raw,", ",", "rawwaw", "none,raw"}) {
    MPI_Win_set_info(window, info_with("accumulate_ordering", bad));
  }
  MPI_Win_set_info(window, info_with("alloc_shared_noncontig", "true"));
  MPI_Win_set_info(window, info_with("accumulate_ops", "same_op"));
  CHECK(hint_of(window, "accumulate_ordering") == "raw,waw");
  CHECK(hint_of(window, "alloc_shared_noncontig") == "false");
  CHECK(hint_of(window, "accumulate_ops") == "same_op");
}

TEST_CASE("the parts of a shared window follow each other, and all can load them") {
  Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node.out());
  char* own = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate_shared(3 * MPI_Aint{rank(node)}, 1 + rank(node), MPI_INFO_NULL, node, &own,
                          &window);
  std::fill_n(own, 3 * rank(node), static_cast<char>('a' + rank(node)));
  MPI_Win_fence(0, window);

  const char* next = shared_part(window, MPI_PROC_NULL).start;
  for (int owner = 1; owner < size(node); ++owner) {
    const Part part = shared_part(window, owner);
    CHECK(static_cast<const void*>(part.start) == next);
    CHECK(part.unit == 1 + owner);
    CHECK(std::string(part.start, part.bytes) ==
          std::string(3 * owner, static_cast<char>('a' + owner)));
    next += part.bytes;
  }
  CHECK(shared_part(window, 0).bytes == 0);
  MPI_Win_free(&window);
  CHECK(window == MPI_WIN_NULL);
}

TEST_CASE("an empty part of a shared window has an address only if the parts are contiguous") {
  const bool has_gaps = GENERATE(false, true);
  Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node.out());
  const int last = size(node) - 1;
  char* own = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate_shared(rank(node) == last ? 64 : 0, 1,
                          info_with("alloc_shared_noncontig", has_gaps ? "true" : "false"), node,
                          &own, &window);
  const void* start = shared_part(window, last).start;
  CHECK(start != nullptr);
  for (int owner = 0; owner < last; ++owner) {
    CHECK(static_cast<const void*>(shared_part(window, owner).start) ==
          (has_gaps ? nullptr : start));
  }
  CHECK(static_cast<const void*>(own) == (has_gaps && rank(node) != last ? nullptr : start));
  MPI_Win_free(&window);
}

// It also runs under a limit on the size of files, which is less than one part.
TEST_CASE("every page of a large allocated window is shared", "[large]") {
  constexpr int words = 6 << 20;
  constexpr int words_per_page = 1024;
  unsigned* own = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(words * sizeof(unsigned), sizeof(unsigned), MPI_INFO_NULL, MPI_COMM_WORLD, &own,
                   &window);
  Words marks(words / words_per_page);
  std::iota(marks.begin(), marks.end(), 1U);
  MPI_Datatype one_a_page = MPI_DATATYPE_NULL;
  MPI_Type_vector(std::ssize(marks), 1, words_per_page, MPI_UNSIGNED, &one_a_page);
  MPI_Type_commit(&one_a_page);
  MPI_Win_fence(0, window);
  MPI_Put(marks.data(), std::ssize(marks), MPI_UNSIGNED, next_rank(), 0, 1, one_a_page, window);
  MPI_Win_fence(0, window);
  CHECK(std::ranges::all_of(
      marks, [&](unsigned mark) { return own[(mark - 1) * words_per_page] == mark; }));
  MPI_Type_free(&one_a_page);
  MPI_Win_free(&window);
}

TEST_CASE("pairs with gaps are accumulated, and the gaps are left alone") {
  struct Located {
    double value;
    int index;
    int gap;
  };
  for (const WindowKind kind : window_kinds(host_and_device())) {
    CAPTURE(kind);
    const Window window{kind, {0, 0, 99, 5, 0, 0, 99, 5}};
    const std::array<Located, 2> offered{{{1.0 + rank(), rank(), 0}, {1.0, rank(), 0}}};
    MPI_Win_fence(0, window);
    MPI_Accumulate(offered.data(), 2, MPI_DOUBLE_INT, 0, window.at(0, 0), 2, MPI_DOUBLE_INT,
                   MPI_MAXLOC, window);
    MPI_Win_fence(0, window);
    if (rank() == 0) {
      const Words words = window.read();
      const auto best = base::read_as<std::array<Located, 2>>(std::as_bytes(std::span{words}));
      CHECK(std::tuple{best[0].value, best[0].index, best[0].gap} ==
            std::tuple{double(size()), size() - 1, 5});
      CHECK(std::tuple{best[1].value, best[1].index, best[1].gap} == std::tuple{1.0, 0, 5});
    }
  }
}

TEST_CASE("an access outside the window is refused, and changes nothing") {
  for (const WindowKind kind : window_kinds(host_and_device())) {
    CAPTURE(kind);
    const Window window{kind, Words(2000, 1)};
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    const int target = next_rank();
    const auto outcome = [&](int code) { return outcome_of(code, target, window); };
    MPI_Win_lock_all(0, window);
    CHECK(outcome(put_words(window, target, 2000, 1)) == MPI_ERR_RMA_RANGE);
    CHECK(outcome(put_words(window, target, -1, 2)) == MPI_ERR_RMA_RANGE);

    Words own(2001, 3);
    Words back(2001, 4);
    const MPI_Aint start = window.at(target, 0);
    CHECK(outcome(put_words(window, target, 0, 2001)) == MPI_ERR_RMA_RANGE);
    CHECK(outcome(MPI_Get(back.data(), 2001, MPI_UNSIGNED, target, start, 2001, MPI_UNSIGNED,
                          window)) == MPI_ERR_RMA_RANGE);
    CHECK(outcome(MPI_Get_accumulate(own.data(), 2001, MPI_UNSIGNED, back.data(), 2001,
                                     MPI_UNSIGNED, target, start, 2001, MPI_UNSIGNED, MPI_SUM,
                                     window)) == MPI_ERR_RMA_RANGE);
    CHECK(outcome(MPI_Put(own.data(), 1, MPI_UNSIGNED, target, std::numeric_limits<MPI_Aint>::max(),
                          1, MPI_UNSIGNED, window)) == MPI_ERR_RMA_RANGE);

    MPI_Datatype spread = MPI_DATATYPE_NULL;
    MPI_Type_vector(2, 1, 2000, MPI_UNSIGNED, &spread);
    MPI_Type_commit(&spread);
    CHECK(outcome(MPI_Accumulate(own.data(), 2, MPI_UNSIGNED, target, start, 1, spread, MPI_SUM,
                                 window)) == MPI_ERR_RMA_RANGE);
    MPI_Type_free(&spread);

    CHECK(outcome(put_words(window, target, 1999, 1)) == MPI_SUCCESS);
    CHECK(MPI_Win_unlock_all(window) == MPI_SUCCESS);
    Words expected(2000, 1);
    expected.back() = 7;
    CHECK(window.read_after_all() == expected);
    CHECK(back == Words(2001, 4));
    CHECK(window.guards_intact());
  }
}

TEST_CASE("a dynamic window takes any number of regions, and forgets those that are detached") {
  constexpr int regions = 200;
  const Window window{{MPI_WIN_FLAVOR_DYNAMIC}, Words(regions + 1)};
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  CHECK(error_class(MPI_Win_attach(window, window.data() + 1, 4)) == MPI_ERR_RMA_ATTACH);
  CHECK(error_class(MPI_Win_detach(window, window.data() + 1)) == MPI_ERR_BASE);
  CHECK(MPI_Win_detach(window, window.data()) == MPI_SUCCESS);
  for (int region = 0; region < regions; ++region) {
    REQUIRE(MPI_Win_attach(window, window.data() + region, sizeof(unsigned)) == MPI_SUCCESS);
  }
  MPI_Win_detach(window, window.data() + 1);
  MPI_Barrier(MPI_COMM_WORLD);

  const int target = next_rank();
  const auto put = [&](int index, int count) {
    return outcome_of(put_words(window, target, index, count), target, window);
  };
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
  CHECK(put(0, 1) == MPI_SUCCESS);
  CHECK(put(1, 1) == MPI_ERR_RMA_RANGE);
  CHECK(put(2, regions - 2) == MPI_SUCCESS);
  CHECK(put(regions, 1) == MPI_ERR_RMA_RANGE);
  MPI_Win_unlock(target, window);

  Words expected(regions + 1, 7);
  expected[1] = expected[regions] = 0;
  CHECK(window.read_after_all() == expected);
}

TEST_CASE("calls out of their epochs are refused") {
  const Window window{{MPI_WIN_FLAVOR_ALLOCATE}, Words(1)};
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  const auto is_refused = [](int code) { return error_class(code) == MPI_ERR_RMA_SYNC; };
  const int target = next_rank();
  int flag = 0;
  CHECK(is_refused(put_words(window, target, 0, 1)));
  CHECK(is_refused(MPI_Win_unlock(target, window)));
  CHECK(is_refused(MPI_Win_unlock_all(window)));
  CHECK(is_refused(MPI_Win_flush(target, window)));
  CHECK(is_refused(MPI_Win_flush_local_all(window)));
  CHECK(is_refused(MPI_Win_complete(window)));
  CHECK(is_refused(MPI_Win_wait(window)));
  CHECK(is_refused(MPI_Win_test(window, &flag)));

  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  CHECK(is_refused(put_words(window, target, 0, 1)));

  MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
  CHECK(is_refused(MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window)));
  CHECK(is_refused(MPI_Win_lock_all(0, window)));
  CHECK(is_refused(MPI_Win_fence(0, window)));
  CHECK(is_refused(MPI_Win_start(MPI_GROUP_EMPTY, 0, window)));
  CHECK((size() == 1 || is_refused(put_words(window, rank(), 0, 1))));
  CHECK(MPI_Win_unlock(target, window) == MPI_SUCCESS);

  MPI_Win copy = window;
  MPI_Win_start(MPI_GROUP_EMPTY, 0, window);
  CHECK(is_refused(MPI_Win_free(&copy)));
  MPI_Win_complete(window);
  MPI_Win_post(MPI_GROUP_EMPTY, 0, window);
  CHECK(is_refused(MPI_Win_free(&copy)));
  MPI_Win_wait(window);
  CHECK(window.read_after_all() == Words{0});
}

TEST_CASE("bad arguments give their error classes") {
  const Window window{{MPI_WIN_FLAVOR_CREATE}, Words(4)};
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  CHECK(error_class(MPI_Win_lock(0, 0, 0, window)) == MPI_ERR_LOCKTYPE);
  CHECK(error_class(MPI_Win_lock(MPI_LOCK_SHARED, size(), 0, window)) == MPI_ERR_RANK);
  CHECK(error_class(MPI_Win_lock_all(1, window)) == MPI_ERR_ASSERT);
  CHECK(error_class(MPI_Win_attach(window, window.data(), 4)) == MPI_ERR_RMA_FLAVOR);

  MPI_Op own_op = MPI_OP_NULL;
  MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &own_op);
  Words own(4, 1);
  const auto accumulate = [&](int count, MPI_Datatype type, int target, MPI_Op op) {
    return error_class(MPI_Accumulate(own.data(), count, type, target, 0, 1, type, op, window));
  };
  MPI_Win_lock_all(0, window);
  CHECK(accumulate(1, MPI_INT, -7, MPI_SUM) == MPI_ERR_RANK);
  CHECK(accumulate(2, MPI_INT, 0, MPI_SUM) == MPI_ERR_TRUNCATE);
  CHECK(accumulate(1, MPI_INT, 0, own_op) == MPI_ERR_OP);
  CHECK(accumulate(1, MPI_FLOAT, 0, MPI_BXOR) == MPI_ERR_OP);
  CHECK(accumulate(1, MPI_INT, MPI_PROC_NULL, MPI_SUM) == MPI_SUCCESS);
  CHECK(error_class(MPI_Accumulate(own.data(), 1, MPI_FLOAT, 0, 0, 1, MPI_INT, MPI_SUM, window)) ==
        MPI_ERR_TYPE);
  CHECK(error_class(MPI_Get(own.data(), 1, MPI_INT, 0, 0, 2, MPI_INT, window)) == MPI_ERR_TRUNCATE);
  MPI_Win_unlock_all(window);
  MPI_Op_free(&own_op);
  CHECK(window.read_after_all() == Words(4));

  const ErrorsReturn returning{MPI_COMM_SELF};
  CHECK(error_class(MPI_Win_sync(MPI_WIN_NULL)) == MPI_ERR_WIN);
}

TEST_CASE("a window that one rank cannot make is refused on all") {
  const ErrorsReturn returning;
  const bool is_last = rank() == size() - 1;
  void* memory = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  const auto allocate = [&](MPI_Aint bytes, int unit) {
    return error_class(MPI_Win_allocate(is_last ? bytes : 8, is_last ? unit : 1, MPI_INFO_NULL,
                                        MPI_COMM_WORLD, &memory, &window));
  };
  CHECK(allocate(-1, 1) == MPI_ERR_SIZE);
  CHECK(allocate(8, 0) == MPI_ERR_DISP);
  CHECK(allocate(MPI_Aint{1} << 50, 1) == MPI_ERR_NO_MEM);
  CHECK(error_class(MPI_Win_create(nullptr, is_last ? 8 : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                                   &window)) == MPI_ERR_BASE);
  CHECK(window == MPI_WIN_NULL);
}

TEST_CASE("a window's handler gets its errors, those of its requests too") {
  const Window window{{MPI_WIN_FLAVOR_DYNAMIC}, Words(1)};
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Win_get_errhandler(window, &handler);
  CHECK(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Win_create_errhandler(note_raised, &handler);
  MPI_Win_set_errhandler(window, handler);
  MPI_Errhandler_free(&handler);

  MPI_Win_call_errhandler(window, MPI_ERR_OTHER);
  CHECK(std::exchange(raised, {}).code == MPI_ERR_OTHER);

  const int target = next_rank();
  unsigned word = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_lock_all(0, window);
  MPI_Rget(&word, 1, MPI_UNSIGNED, target, window.at(target, 1), 1, MPI_UNSIGNED, window, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(raised.window == MPI_Win{window});
  CHECK(error_class(raised.code) == MPI_ERR_RMA_RANGE);
  CHECK(MPI_Win_unlock_all(window) == MPI_SUCCESS);
}

}  // namespace weft::test
