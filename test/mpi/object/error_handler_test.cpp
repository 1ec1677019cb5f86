// Error handlers, and the classes and codes that they are given.
#include <string>
#include <utility>
#include <vector>

#include "mpi/comm/communicators.hpp"

namespace weft::test {
namespace {

template <class Handle>
using Calls = std::vector<std::pair<Handle, int>>;

template <class Handle>
Calls<Handle> calls;

template <class Handle>
void record(Handle* object, int* code, ...) {
  // It calls MPI, as handlers do.
  calls<Handle>.emplace_back(*object, error_class(*code));
}

template <class Handle>
Calls<Handle> take_calls() {
  return std::exchange(calls<Handle>, {});
}

// The handler's own handle is freed at once.
Comm recording_comm() {
  Comm comm = duplicate();
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(record<MPI_Comm>, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  return comm;
}

int send_to_proc_null(MPI_Comm comm) {
  return MPI_Send(nullptr, 0, MPI_INT, size(), 0, comm);
}

int last_used_code() {
  int* value = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &value, &found);
  return *value;
}

// It comes first, because nothing makes MPI_COMM_SELF's handler unset again.
TEST_CASE("errors of no object go to the world's handler until MPI_COMM_SELF's is set") {
  const auto raise_three = [] {
    int extent = 3;
    MPI_Dims_create(8, 1, &extent);
    MPI_Barrier(MPI_COMM_NULL);
    MPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_IO);
  };
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(record<MPI_Comm>, &handler);
  for (MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF}) {
    MPI_Comm_set_errhandler(comm, handler);
    raise_three();
    CHECK(take_calls<MPI_Comm>() ==
          Calls<MPI_Comm>{{comm, MPI_ERR_DIMS}, {comm, MPI_ERR_COMM}, {comm, MPI_ERR_IO}});
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
}

TEST_CASE("a user's handler sees the communicator and the code, and new communicators inherit it") {
  const Comm parent = recording_comm();
  Comm child;
  MPI_Comm_split(parent, 0, 0, child.out());
  CHECK(error_class(send_to_proc_null(parent)) == MPI_ERR_RANK);
  CHECK(error_class(send_to_proc_null(child)) == MPI_ERR_RANK);
  CHECK(MPI_Comm_call_errhandler(child, MPI_ERR_IO) == MPI_SUCCESS);
  CHECK(take_calls<MPI_Comm>() ==
        Calls<MPI_Comm>{{parent, MPI_ERR_RANK}, {child, MPI_ERR_RANK}, {child, MPI_ERR_IO}});
}

TEST_CASE("each handle that is got must be freed, and equals the others meanwhile") {
  const Comm comm = recording_comm();
  MPI_Errhandler first = MPI_ERRHANDLER_NULL;
  MPI_Errhandler second = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(comm, &first);
  MPI_Comm_get_errhandler(comm, &second);
  CHECK(first == second);
  MPI_Errhandler_free(&first);
  CHECK(first == MPI_ERRHANDLER_NULL);

  const Comm other = duplicate();
  MPI_Comm_set_errhandler(other, second);
  MPI_Errhandler stale = second;
  MPI_Errhandler_free(&second);
  send_to_proc_null(other);
  CHECK(take_calls<MPI_Comm>() == Calls<MPI_Comm>{{other, MPI_ERR_RANK}});

  const AllErrorsReturn errors_return;
  CHECK(error_class(MPI_Errhandler_free(&stale)) == MPI_ERR_ERRHANDLER);
}

TEST_CASE_METHOD(AllErrorsReturn, "a session's handler serves sessions only") {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Session_create_errhandler(record<MPI_Session>, &handler);
  MPI_Session_init(MPI_INFO_NULL, handler, &session);
  MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
  CHECK(take_calls<MPI_Session>() == Calls<MPI_Session>{{session, MPI_ERR_OTHER}});
  CHECK(error_class(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler)) == MPI_ERR_ERRHANDLER);
  MPI_Session_finalize(&session);
  MPI_Errhandler_free(&handler);
}

TEST_CASE("a constructor without a parent reports to the handler that it is given") {
  MPI_Comm comm = MPI_COMM_NULL;
  const std::string long_tag(MPI_MAX_STRINGTAG_LEN + 1, 't');
  CHECK(error_class(MPI_Comm_create_from_group(group_of(MPI_COMM_SELF), long_tag.c_str(),
                                               MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm)) ==
        MPI_ERR_ARG);
}

TEST_CASE_METHOD(AllErrorsReturn, "a returned error's string names the call and the cause") {
  MPI_Comm comm = MPI_COMM_NULL;
  const std::string text =
      error_text(MPI_Comm_create_group(MPI_COMM_WORLD, MPI_GROUP_EMPTY, -5, &comm));
  CAPTURE(text);
  CHECK(text.starts_with("MPI_ERR_TAG: invalid tag"));
  CHECK(text.find("MPI_Comm_create_group: the tag is -5") != std::string::npos);
}

// What a call that fails leaves in an output that held another handle.
template <class Handle, class Call>
Handle left_by(Call call) {
  auto* handle = reinterpret_cast<Handle>(&call);
  REQUIRE(call(&handle) != MPI_SUCCESS);
  return handle;
}

TEST_CASE_METHOD(AllErrorsReturn, "a constructor that fails leaves a null handle") {
  const int beyond = size() + 1;
  const int periodic = 0;
  MPI_Comm world = MPI_COMM_WORLD;
  CHECK(left_by<MPI_Comm>([&](auto* out) {
          return MPI_Cart_create(world, 1, &beyond, &periodic, 0, out);
        }) == MPI_COMM_NULL);
  CHECK(left_by<MPI_Group>([&](auto* out) {
          return MPI_Group_incl(group_of(world), 1, &beyond, out);
        }) == MPI_GROUP_NULL);
  CHECK(left_by<MPI_Datatype>([](auto* out) { return MPI_Type_contiguous(-1, MPI_INT, out); }) ==
        MPI_DATATYPE_NULL);
  CHECK(left_by<MPI_Op>([](auto* out) { return MPI_Op_create(nullptr, 0, out); }) == MPI_OP_NULL);
  CHECK(left_by<MPI_Info>([](auto* out) { return MPI_Info_dup(MPI_INFO_NULL, out); }) ==
        MPI_INFO_NULL);
  CHECK(left_by<MPI_Request>([&](auto* out) {
          return MPI_Ibcast(nullptr, 0, MPI_INT, beyond, world, out);
        }) == MPI_REQUEST_NULL);
  CHECK(left_by<MPI_Win>([](auto* out) {
          return MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_NULL, out);
        }) == MPI_WIN_NULL);
  CHECK(left_by<MPI_File>([](auto* out) {
          return MPI_File_open(MPI_COMM_SELF, "", MPI_MODE_RDONLY, MPI_INFO_NULL, out);
        }) == MPI_FILE_NULL);
  CHECK(left_by<MPI_T_pvar_session>(MPI_T_pvar_session_create) == MPI_T_PVAR_SESSION_NULL);
}

TEST_CASE("every standard class is its own class and has a string") {
  for (int code = MPI_SUCCESS; code <= MPI_ERR_ABI; ++code) {
    CHECK(error_class(code) == code);
    CHECK(error_text(code).starts_with("MPI_"));
  }
}

TEST_CASE_METHOD(AllErrorsReturn, "added classes, codes and strings are removed in reverse") {
  int added_class = 0;
  int code = 0;
  MPI_Add_error_class(&added_class);
  MPI_Add_error_code(added_class, &code);
  CHECK(added_class > MPI_ERR_LASTCODE);
  CHECK(last_used_code() == added_class);
  CHECK(error_class(code) == added_class);
  CHECK(error_text(code).empty());
  MPI_Add_error_string(code, "the mesh is tangled");
  CHECK(error_text(code) == "the mesh is tangled");

  CHECK(error_class(MPI_Remove_error_class(added_class)) == MPI_ERR_ARG);
  CHECK(error_class(MPI_Remove_error_code(code)) == MPI_ERR_ARG);
  CHECK(MPI_Remove_error_string(code) == MPI_SUCCESS);
  CHECK(MPI_Remove_error_code(code) == MPI_SUCCESS);
  CHECK(MPI_Remove_error_class(added_class) == MPI_SUCCESS);
  CHECK(last_used_code() == MPI_ERR_LASTCODE);

  int result = 0;
  CHECK(error_class(MPI_Error_class(code, &result)) == MPI_ERR_ARG);
  CHECK(error_class(MPI_Add_error_string(MPI_ERR_RANK, "mine")) == MPI_ERR_ARG);
  CHECK(error_class(MPI_Add_error_code(code, &result)) == MPI_ERR_ARG);
}

}  // namespace
}  // namespace weft::test
