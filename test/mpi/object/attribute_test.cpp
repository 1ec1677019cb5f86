#include <array>
#include <stdexcept>
#include <vector>

#include "mpi/comm/communicators.hpp"

namespace weft::test {
namespace {

using Log = std::vector<void*>;

// Its extra state is a Log.
template <class Handle>
int log_deletion(Handle /*owner*/, int /*key*/, void* value, void* log) {
  static_cast<Log*>(log)->push_back(value);
  return MPI_SUCCESS;
}

template <class Handle>
int copy_as_next_int(Handle /*owner*/, int /*key*/, void* /*state*/, void* value, void* copy,
                     int* keep) {
  *static_cast<int**>(copy) = static_cast<int*>(value) + 1;
  *keep = 1;
  return MPI_SUCCESS;
}

int refuse_to_copy(MPI_Comm /*owner*/, int /*key*/, void* /*state*/, void* /*value*/,
                   void* /*copy*/, int* /*keep*/) {
  return MPI_ERR_QUOTA;
}

int make_key(MPI_Comm_copy_attr_function* on_copy, Log& log) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(on_copy, log_deletion<MPI_Comm>, &key, &log);
  return key;
}

// Null if it is not set.
int* attribute(MPI_Comm comm, int key) {
  int* value = nullptr;
  int found = 0;
  MPI_Comm_get_attr(comm, key, &value, &found);
  return found != 0 ? value : nullptr;
}

std::array<int, 3> values;
Log deleted_by_finalize;

void cache_on_self() {
  for (int& value : values) {
    MPI_Comm_set_attr(MPI_COMM_SELF, make_key(MPI_COMM_NULL_COPY_FN, deleted_by_finalize), &value);
  }
}

void check_self_was_cleared() {
  if (deleted_by_finalize != Log{&values[2], &values[1], &values[0]}) {
    throw std::runtime_error{"MPI_Finalize must delete MPI_COMM_SELF's attributes, newest first"};
  }
}

const bool checks_self_at_finalize =
    configure({.before_finalize = cache_on_self, .after_finalize = check_self_was_cleared});

TEST_CASE("the predefined attributes describe the job") {
  CHECK(*attribute(MPI_COMM_WORLD, MPI_TAG_UB) >= 32767);
  CHECK(*attribute(duplicate(), MPI_TAG_UB) == *attribute(MPI_COMM_WORLD, MPI_TAG_UB));
  CHECK(*attribute(MPI_COMM_WORLD, MPI_HOST) == MPI_PROC_NULL);
  CHECK(*attribute(MPI_COMM_WORLD, MPI_IO) == MPI_ANY_SOURCE);
  CHECK(*attribute(MPI_COMM_WORLD, MPI_APPNUM) == 0);
  CHECK(*attribute(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE) >= size());
  CHECK(*attribute(MPI_COMM_WORLD, MPI_LASTUSEDCODE) == MPI_ERR_LASTCODE);

  const int largest_tag = *attribute(MPI_COMM_WORLD, MPI_TAG_UB);
  MPI_Status status;
  MPI_Sendrecv(nullptr, 0, MPI_INT, 0, largest_tag, nullptr, 0, MPI_INT, 0, MPI_ANY_TAG,
               MPI_COMM_SELF, &status);
  CHECK(status.MPI_TAG == largest_tag);
}

TEST_CASE("replacing, deleting and freeing each call the delete callback, with a freed key too") {
  Log deleted;
  int key = make_key(MPI_COMM_NULL_COPY_FN, deleted);
  {
    const Comm comm = duplicate();
    MPI_Comm_set_attr(comm, key, &values[0]);
    MPI_Comm_set_attr(comm, key, &values[1]);
    CHECK(attribute(comm, key) == &values[1]);
    MPI_Comm_delete_attr(comm, key);
    CHECK(attribute(comm, key) == nullptr);
    MPI_Comm_set_attr(comm, key, &values[2]);
    MPI_Comm_free_keyval(&key);
    CHECK(key == MPI_KEYVAL_INVALID);
  }
  CHECK(deleted == Log{&values[0], &values[1], &values[2]});
}

// Logs what the attribute reads as, and tries to delete it once more.
int look_while_deleted(MPI_Comm owner, int key, void* /*value*/, void* log) {
  static_cast<Log*>(log)->push_back(attribute(owner, key));
  return MPI_Comm_delete_attr(owner, key);
}

TEST_CASE("a delete callback can still read its attribute, and is called only once") {
  Log seen;
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, look_while_deleted, &key, &seen);
  const Comm comm = duplicate();
  MPI_Comm_set_attr(comm, key, &values[0]);
  MPI_Comm_set_attr(comm, key, &values[1]);
  MPI_Comm_delete_attr(comm, key);
  CHECK(seen == Log{&values[0], &values[1]});
  CHECK(attribute(comm, key) == nullptr);
  MPI_Comm_free_keyval(&key);
}

template <class Handle, int (*Free)(Handle*)>
int free_owner(Handle /*owner*/, int /*key*/, void* handle, void* /*state*/) {
  return Free(static_cast<Handle*>(handle));
}

TEST_CASE("a delete callback can free the object that had the attribute") {
  const bool replaces = GENERATE(false, true);
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_owner<MPI_Comm, MPI_Comm_free>, &key, nullptr);
  Comm comm = duplicate();
  MPI_Comm_set_attr(comm, key, comm.out());
  if (replaces) {
    MPI_Comm_set_attr(comm, key, nullptr);
  } else {
    MPI_Comm_delete_attr(comm, key);
  }
  CHECK(comm.get() == MPI_COMM_NULL);
  MPI_Comm_free_keyval(&key);

  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, free_owner<MPI_Datatype, MPI_Type_free>, &key,
                         nullptr);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_dup(MPI_INT, &type);
  MPI_Type_set_attr(type, key, static_cast<void*>(&type));
  MPI_Type_delete_attr(type, key);
  CHECK(type == MPI_DATATYPE_NULL);
  MPI_Type_free_keyval(&key);
}

TEST_CASE("only duplication copies attributes, each as its key says") {
  Log deleted;
  const int dropped = make_key(MPI_COMM_NULL_COPY_FN, deleted);
  const int same = make_key(MPI_COMM_DUP_FN, deleted);
  const int next = make_key(copy_as_next_int<MPI_Comm>, deleted);
  const Comm parent = duplicate();
  for (const int key : {dropped, same, next}) {
    MPI_Comm_set_attr(parent, key, &values[0]);
  }
  const Comm copy = duplicate(parent);
  CHECK(attribute(copy, dropped) == nullptr);
  CHECK(attribute(copy, same) == &values[0]);
  CHECK(attribute(copy, next) == &values[1]);

  Comm part;
  MPI_Comm_split(parent, 0, 0, part.out());
  CHECK(attribute(part, same) == nullptr);

  // The copy is made at the call.
  Comm later;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup(parent, later.out(), &request);
  MPI_Comm_set_attr(parent, same, &values[2]);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(attribute(later, same) == &values[0]);
}

TEST_CASE_METHOD(AllErrorsReturn,
                 "a copy callback that fails undoes the duplication, on its rank") {
  Log deleted;
  const Comm parent = duplicate();
  MPI_Comm_set_attr(parent, make_key(copy_as_next_int<MPI_Comm>, deleted), &values[0]);
  if (rank() == 0) {
    MPI_Comm_set_attr(parent, make_key(refuse_to_copy, deleted), &values[2]);
  }
  Comm copy;
  *copy.out() = MPI_COMM_NULL;
  const int code = MPI_Comm_dup(parent, copy.out());
  CHECK(error_class(code) == (rank() == 0 ? MPI_ERR_QUOTA : MPI_SUCCESS));
  CHECK((copy.get() == MPI_COMM_NULL) == (rank() == 0));
  CHECK(deleted == (rank() == 0 ? Log{&values[1]} : Log{}));
}

TEST_CASE("the deprecated calls share keys with the new ones") {
  int key = MPI_KEYVAL_INVALID;
  MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &key, nullptr);
  MPI_Attr_put(MPI_COMM_WORLD, key, &values[0]);
  void* value = nullptr;
  int found = 0;
  MPI_Attr_get(duplicate(), key, &value, &found);
  CHECK(value == &values[0]);
  MPI_Attr_delete(MPI_COMM_WORLD, key);
  CHECK(attribute(MPI_COMM_WORLD, key) == nullptr);
  MPI_Keyval_free(&key);
}

TEST_CASE("datatypes carry attributes, predefined ones too") {
  Log deleted;
  int key = MPI_KEYVAL_INVALID;
  MPI_Type_create_keyval(copy_as_next_int<MPI_Datatype>, log_deletion<MPI_Datatype>, &key,
                         &deleted);
  MPI_Type_set_attr(MPI_INT, key, &values[0]);
  MPI_Datatype copy = MPI_DATATYPE_NULL;
  MPI_Type_dup(MPI_INT, &copy);
  void* value = nullptr;
  int found = 0;
  MPI_Type_get_attr(copy, key, &value, &found);
  CHECK(value == &values[1]);
  MPI_Type_free(&copy);
  MPI_Type_delete_attr(MPI_INT, key);
  CHECK(deleted == Log{&values[1], &values[0]});

  const AllErrorsReturn errors_return;
  CHECK(error_class(MPI_Comm_set_attr(MPI_COMM_WORLD, key, nullptr)) == MPI_ERR_KEYVAL);
  CHECK(MPI_Type_free_keyval(&key) == MPI_SUCCESS);
}

TEST_CASE_METHOD(AllErrorsReturn, "predefined and unknown keys cannot be changed") {
  int key = MPI_TAG_UB;
  void* value = nullptr;
  int found = 0;
  CHECK(error_class(MPI_Comm_set_attr(MPI_COMM_WORLD, key, nullptr)) == MPI_ERR_KEYVAL);
  CHECK(error_class(MPI_Comm_delete_attr(MPI_COMM_WORLD, key)) == MPI_ERR_KEYVAL);
  CHECK(error_class(MPI_Comm_free_keyval(&key)) == MPI_ERR_KEYVAL);
  CHECK(error_class(MPI_Comm_get_attr(MPI_COMM_WORLD, 987654, &value, &found)) == MPI_ERR_KEYVAL);
}

TEST_CASE("a type with two constants is named after the one that the standard lists first") {
  std::string name(MPI_MAX_OBJECT_NAME, ' ');
  int length = 0;
  MPI_Type_get_name(MPI_LONG_LONG, name.data(), &length);
  CHECK(name.substr(0, length) == "MPI_LONG_LONG_INT");
  MPI_Type_get_name(MPI_C_FLOAT_COMPLEX, name.data(), &length);
  CHECK(name.substr(0, length) == "MPI_C_COMPLEX");
}

}  // namespace
}  // namespace weft::test
