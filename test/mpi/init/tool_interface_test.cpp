// MPI_T, also before MPI_Init and after MPI_Finalize.
#include <array>
#include <atomic>
#include <cstdlib>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/config/settings.hpp"
#include "support/mpi.hpp"

namespace weft::test {
namespace {

using Count = unsigned long long;

void demand(bool condition, const char* what) {
  if (!condition) {
    throw std::runtime_error{what};
  }
}

int open_tools() {
  int provided = 0;
  return MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
}

MPI_T_cvar_handle control_named(const char* name) {
  int index = 0;
  int count = 0;
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  demand(MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS, name);
  demand(MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count) == MPI_SUCCESS, name);
  return handle;
}

template <class Value>
Value control_value(const char* name) {
  Value value{};
  demand(MPI_T_cvar_read(control_named(name), &value) == MPI_SUCCESS, name);
  return value;
}

template <class Value>
int write_control(const char* name, const Value& value) {
  return MPI_T_cvar_write(control_named(name), &value);
}

// A performance variable in a session of its own.
struct Pvar {
  Pvar(const char* name, int variable_class) {
    int index = 0;
    demand(MPI_T_pvar_get_index(name, variable_class, &index) == MPI_SUCCESS, name);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, index, nullptr, &handle, &count);
  }

  ~Pvar() { MPI_T_pvar_session_free(&session); }

  void start() const { MPI_T_pvar_start(session, handle); }

  template <class Value = Count>
  Value read() const {
    Value value{};
    demand(MPI_T_pvar_read(session, handle, &value) == MPI_SUCCESS, "a variable can be read");
    return value;
  }

  MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
  MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
  int count = 0;
};

Pvar* finalize_meter = nullptr;

void use_tools_before_init() {
  int count = 0;
  demand(MPI_T_cvar_get_num(&count) == MPI_T_ERR_NOT_INITIALIZED, "MPI_T must be started first");
  setenv("WEFT_YIELD", "sometimes", 1);
  demand(open_tools() == MPI_T_ERR_CANNOT_INIT, "a bad setting stops MPI_T from starting");
  unsetenv("WEFT_YIELD");

  demand(open_tools() == MPI_SUCCESS, "MPI_T starts before MPI_Init");
  demand(write_control<Count>("WEFT_EAGER_LIMIT", 100) == MPI_SUCCESS, "a size is written");
  demand(write_control("WEFT_YIELD", 1) == MPI_SUCCESS, "a choice is written");
  demand(write_control("WEFT_YIELD", 3) == MPI_T_ERR_INVALID, "there are three choices");
  demand(write_control("WEFT_NVTX", 0) == MPI_SUCCESS, "a switch is written");
  demand(write_control("WEFT_HANG_TIMEOUT", 900.5) == MPI_SUCCESS, "a time is written");
  demand(write_control("WEFT_HANG_TIMEOUT", -1.0) == MPI_T_ERR_INVALID, "no time is negative");
  demand(write_control("WEFT_CC", "my cc") == MPI_SUCCESS, "text is written");
  const std::string endless(4096, 'x');
  demand(write_control("WEFT_CC", *endless.data()) == MPI_T_ERR_INVALID, "text must fit");
  demand(MPI_T_finalize() == MPI_SUCCESS, "MPI_T ends");
  demand(open_tools() == MPI_SUCCESS, "MPI_T starts again");
}

void start_finalize_meter() {
  finalize_meter = new Pvar{"MPI_Finalize_calls", MPI_T_PVAR_CLASS_COUNTER};
  finalize_meter->start();
}

void use_tools_after_finalize() {
  demand(finalize_meter->read() == 1, "a counter outlives MPI_Finalize");
  delete finalize_meter;
  demand(write_control<Count>("WEFT_EAGER_LIMIT", 7) == MPI_SUCCESS, "settings thaw");
  demand(control_value<Count>("WEFT_EAGER_LIMIT") == 7, "a value is read back");
  demand(MPI_T_finalize() == MPI_SUCCESS, "MPI_T ends after MPI_Finalize");
  demand(MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED, "MPI_T ends only as often as it began");
}

const bool configured = configure({.before_init = use_tools_before_init,
                                   .before_finalize = start_finalize_meter,
                                   .after_finalize = use_tools_after_finalize});

void barriers(int count) {
  for (int done = 0; done < count; ++done) {
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

TEST_CASE("what was written before MPI_Init is in force, and can no longer be changed") {
  CHECK(control_value<Count>("WEFT_EAGER_LIMIT") == 100);
  CHECK(control_value<int>("WEFT_YIELD") == 1);
  CHECK(control_value<int>("WEFT_NVTX") == 0);
  CHECK(control_value<double>("WEFT_HANG_TIMEOUT") == 900.5);
  CHECK(std::string{control_value<std::array<char, 4096>>("WEFT_CC").data()} == "my cc");
  CHECK(write_control<Count>("WEFT_EAGER_LIMIT", 5) == MPI_T_ERR_CVAR_SET_NOT_NOW);

  // Only a message within the eager limit is sent before its receive is posted.
  std::array<char, 101> data{};
  for (const int bytes : {100, 101}) {
    MPI_Request request = MPI_REQUEST_NULL;
    int done = 0;
    MPI_Isend(data.data(), bytes, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK((done != 0) == (bytes == 100));
    std::array<char, 101> room{};
    MPI_Recv(room.data(), bytes, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

TEST_CASE("every setting is a control variable") {
  int count = 0;
  MPI_T_cvar_get_num(&count);
  REQUIRE(std::cmp_equal(count, base::settings_table().size()));
  for (int index = 0; index < count; ++index) {
    std::array<char, 200> name{};
    std::array<char, 200> description{};
    int name_length = name.size();
    int description_length = description.size();
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_T_enum enumeration = MPI_T_ENUM_NULL;
    MPI_T_cvar_get_info(index, name.data(), &name_length, nullptr, &type, &enumeration,
                        description.data(), &description_length, nullptr, nullptr);
    CHECK(name.data() == std::string{base::settings_table()[index].name});
    CHECK(description.data() == std::string{base::settings_table()[index].description});
    CHECK((enumeration != MPI_T_ENUM_NULL) == (type == MPI_INT));
  }
}

TEST_CASE("an enumeration names its values, and a name is cut to fit") {
  int index = 0;
  MPI_T_enum choices = MPI_T_ENUM_NULL;
  MPI_T_cvar_get_index("WEFT_YIELD", &index);
  MPI_T_cvar_get_info(index, nullptr, nullptr, nullptr, nullptr, &choices, nullptr, nullptr,
                      nullptr, nullptr);
  int items = 0;
  int length = 0;
  MPI_T_enum_get_info(choices, &items, nullptr, &length);
  CHECK(items == 3);
  CHECK(length == sizeof "WEFT_YIELD");

  std::string name = "########";
  int value = 0;
  length = 4;
  MPI_T_enum_get_item(choices, 1, &value, name.data(), &length);
  CHECK(name == std::string{"alw\0####", 8});
  CHECK(length == sizeof "always");
  CHECK(value == 1);
  CHECK(MPI_T_enum_get_item(choices, 3, &value, nullptr, nullptr) == MPI_T_ERR_INVALID_INDEX);
  CHECK(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &items, nullptr, nullptr) == MPI_T_ERR_INVALID_HANDLE);
}

TEST_CASE("a handle counts only while it is started, whatever others do") {
  const Pvar meter{"MPI_Barrier_calls", MPI_T_PVAR_CLASS_COUNTER};
  const Pvar other{"MPI_Barrier_calls", MPI_T_PVAR_CLASS_COUNTER};
  MPI_T_pvar_start(other.session, MPI_T_PVAR_ALL_HANDLES);
  barriers(1);
  meter.start();
  barriers(2);
  meter.start();
  MPI_T_pvar_stop(meter.session, meter.handle);
  barriers(4);
  CHECK(meter.read() == 2);

  Count value = 100;
  MPI_T_pvar_write(meter.session, meter.handle, &value);
  meter.start();
  barriers(1);
  MPI_T_pvar_readreset(meter.session, meter.handle, &value);
  CHECK(value == 101);
  CHECK(meter.read() == 0);
  CHECK(other.read() == 8);
  MPI_T_pvar_reset(other.session, MPI_T_PVAR_ALL_HANDLES);
  CHECK(other.read() == 0);
}

TEST_CASE("bytes, paths and waiting are counted without any setting") {
  const Pvar received{"MPI_Recv_bytes", MPI_T_PVAR_CLASS_AGGREGATE};
  const Pvar carried{"path_shared_memory_bytes", MPI_T_PVAR_CLASS_AGGREGATE};
  const Pvar waiting{"waiting_time_by_rank", MPI_T_PVAR_CLASS_TIMER};
  REQUIRE(waiting.count == 2);
  for (const Pvar* meter : {&received, &carried, &waiting}) {
    meter->start();
  }
  std::vector<char> data(70'000);
  const int peer = 1 - rank();
  if (rank() == 0) {
    MPI_Recv(nullptr, 0, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(data.data(), 60'000, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
    return;
  }
  MPI_Send(nullptr, 0, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
  MPI_Recv(data.data(), 70'000, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(received.read() == 60'000);
  CHECK(carried.read() == 60'000);
  const auto seconds = waiting.read<std::array<double, 2>>();
  CHECK(seconds[0] > 0);
  CHECK(seconds[1] == 0);
}

TEST_CASE("the categories hold every variable once, and each is found by its name") {
  int top = 0;
  int parts = 0;
  MPI_T_category_get_index("weft", &top);
  MPI_T_category_get_info(top, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &parts);
  std::vector<int> categories(parts);
  MPI_T_category_get_categories(top, parts, categories.data());
  std::multiset<int> listed;
  int controls_listed = 0;
  for (const int category : categories) {
    int controls = 0;
    int counters = 0;
    MPI_T_category_get_info(category, nullptr, nullptr, nullptr, nullptr, &controls, &counters,
                            nullptr);
    std::vector<int> indices(counters);
    MPI_T_category_get_pvars(category, counters, indices.data());
    listed.insert(indices.begin(), indices.end());
    controls_listed += controls;
  }
  CHECK(std::cmp_equal(controls_listed, base::settings_table().size()));

  int count = 0;
  MPI_T_pvar_get_num(&count);
  std::multiset<int> found;
  for (int index = 0; index < count; ++index) {
    std::array<char, 100> name{};
    int length = name.size();
    int variable_class = 0;
    int named = -1;
    MPI_T_pvar_get_info(index, name.data(), &length, nullptr, &variable_class, nullptr, nullptr,
                        nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    MPI_T_pvar_get_index(name.data(), variable_class, &named);
    found.insert(named);
  }
  CHECK(found == listed);
  CHECK(std::cmp_equal(std::set(found.begin(), found.end()).size(), count));

  std::array<int, 3> few{-1, -1, -1};
  MPI_T_category_get_index("settings", &top);
  MPI_T_category_get_cvars(top, 2, few.data());
  CHECK(few == std::array{0, 1, -1});
}

TEST_CASE("bad arguments return the tool interface's own errors, and reach no handler") {
  Pvar meter{"waiting_time", MPI_T_PVAR_CLASS_TIMER};
  const Pvar other{"waiting_time", MPI_T_PVAR_CLASS_TIMER};
  int number = 0;
  double seconds = -1;
  CHECK(MPI_T_init_thread(-5, &number) == MPI_T_ERR_INVALID);
  CHECK(MPI_T_cvar_get_num(nullptr) == MPI_T_ERR_INVALID);
  CHECK(MPI_T_cvar_get_index("WEFT_NOTHING", &number) == MPI_T_ERR_INVALID_NAME);
  CHECK(MPI_T_pvar_get_index("waiting_time", MPI_T_PVAR_CLASS_SIZE, &number) ==
        MPI_T_ERR_INVALID_NAME);
  CHECK(MPI_T_category_get_num_events(-1, &number) == MPI_T_ERR_INVALID_INDEX);
  CHECK(MPI_T_pvar_write(meter.session, meter.handle, &seconds) == MPI_T_ERR_INVALID);
  CHECK(MPI_T_pvar_read(meter.session, meter.handle, nullptr) == MPI_T_ERR_INVALID);
  CHECK(MPI_T_pvar_read(meter.session, other.handle, &seconds) == MPI_T_ERR_INVALID_HANDLE);
  CHECK(MPI_T_pvar_read(meter.session, MPI_T_PVAR_ALL_HANDLES, &seconds) ==
        MPI_T_ERR_INVALID_HANDLE);
  CHECK(MPI_T_pvar_start(MPI_T_PVAR_SESSION_NULL, meter.handle) == MPI_T_ERR_INVALID_SESSION);

  MPI_T_pvar_handle freed = meter.handle;
  CHECK(MPI_T_pvar_handle_free(meter.session, &meter.handle) == MPI_SUCCESS);
  CHECK(meter.handle == MPI_T_PVAR_HANDLE_NULL);
  CHECK(MPI_T_pvar_start(meter.session, freed) == MPI_T_ERR_INVALID_HANDLE);

  MPI_T_cvar_handle control = control_named("WEFT_GPU");
  MPI_T_cvar_handle stale = control;
  CHECK(MPI_T_cvar_handle_free(&control) == MPI_SUCCESS);
  CHECK(MPI_T_cvar_read(stale, &number) == MPI_T_ERR_INVALID_HANDLE);
}

TEST_CASE("there are no events and no sources") {
  int events = -1;
  int sources = -1;
  MPI_T_event_get_num(&events);
  MPI_T_source_get_num(&sources);
  CHECK(events == 0);
  CHECK(sources == 0);
  MPI_Count time = 0;
  MPI_T_event_registration registration = nullptr;
  CHECK(MPI_T_event_get_index("any", &events) == MPI_T_ERR_INVALID_NAME);
  CHECK(MPI_T_source_get_timestamp(0, &time) == MPI_T_ERR_INVALID_INDEX);
  CHECK(MPI_T_event_handle_alloc(0, nullptr, MPI_INFO_NULL, &registration) ==
        MPI_T_ERR_INVALID_INDEX);
  CHECK(MPI_T_event_handle_free(registration, nullptr, nullptr) == MPI_T_ERR_INVALID_HANDLE);
}

TEST_CASE("threads that read and reset one counter lose no call") {
  const Pvar shared{"MPI_Comm_size_calls", MPI_T_PVAR_CLASS_COUNTER};
  shared.start();
  std::atomic<Count> seen{0};
  std::array<std::thread, 3> threads;
  for (std::thread& thread : threads) {
    thread = std::thread{[&] {
      for (int round = 0; round < 200; ++round) {
        open_tools();
        const Pvar passing{"waiting_time", MPI_T_PVAR_CLASS_TIMER};
        passing.start();
        size();
        Count calls = 0;
        MPI_T_pvar_readreset(shared.session, shared.handle, &calls);
        seen += calls;
        MPI_T_finalize();
      }
    }};
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  CHECK(seen == 600);
}

}  // namespace
}  // namespace weft::test
