#include "mpi/object/attributes.hpp"

#include <vector>

#include "base/ref.hpp"
#include "support/catch.hpp"
#include "support/error_of.hpp"

namespace weft::mpi {
namespace {

using test::error_of;

constexpr auto kind = ObjectKind::communicator;

struct Cache {
  std::shared_ptr<const AttributeKey> add_key(AttributeKey::Delete on_delete,
                                              AttributeKey::Copy on_copy = {}) {
    return keys.find(keys.add({kind, std::move(on_copy), std::move(on_delete)}), kind);
  }

  base::EngineLock lock;
  AttributeKeys keys;
  Attributes attributes;
  Attributes::Owner owner{this, lock};
  int value = 0;
};

TEST_CASE_METHOD(Cache, "a freed key lasts as long as an attribute uses it") {
  const int number = add_key({})->number;
  attributes.set(owner, keys.find(number, kind), &value);
  keys.free(number, kind);
  for (int other = 0; other < 100; ++other) {
    keys.free(add_key({})->number, kind);
  }
  CHECK(attributes.find(*keys.find(number, kind)) == &value);
  CHECK(error_of([&] { keys.free(number, kind); }) == MPI_ERR_KEYVAL);

  attributes.clear(owner);
  CHECK(error_of([&] { keys.find(number, kind); }) == MPI_ERR_KEYVAL);
}

TEST_CASE_METHOD(Cache, "callbacks run without the lock") {
  const auto lock_is_free = [&] {
    const bool taken = lock.try_lock();
    lock.unlock();
    return taken ? MPI_SUCCESS : MPI_ERR_INTERN;
  };
  lock.enable();
  attributes.set(
      owner,
      add_key([&](auto...) { return lock_is_free(); }, [&](auto...) { return lock_is_free(); }),
      &value);
  Attributes copies;
  CHECK_NOTHROW(attributes.copy_to(owner, copies));
  CHECK_NOTHROW(attributes.clear(owner));
  CHECK_FALSE(lock.try_lock());
}

TEST_CASE_METHOD(Cache, "a delete callback may delete other attributes, and its own") {
  std::vector<int> deleted;
  const auto inner = add_key([&](AnyHandle, int key, void*) {
    deleted.push_back(key);
    return MPI_SUCCESS;
  });
  const auto outer = add_key([&](AnyHandle, int key, void*) {
    deleted.push_back(key);
    attributes.erase(owner, *inner);
    attributes.erase(owner, *keys.find(key, kind));
    return MPI_SUCCESS;
  });
  attributes.set(owner, inner, &value);
  attributes.set(owner, outer, &value);
  attributes.clear(owner);
  CHECK(deleted == std::vector{outer->number, inner->number});
  CHECK(attributes.empty());
}

TEST_CASE_METHOD(Cache, "an attribute whose deletion fails keeps its value") {
  const auto key = add_key([](auto...) { return MPI_ERR_IO; });
  attributes.set(owner, key, &value);
  CHECK(error_of([&] { attributes.set(owner, key, nullptr); }) == MPI_ERR_IO);
  CHECK(attributes.find(*key) == &value);
}

TEST_CASE_METHOD(Cache, "an attribute whose deletion fails keeps its place in the order") {
  std::vector<int> deleted;
  int code = MPI_ERR_IO;
  const auto note = [&](AnyHandle, int key, void*) {
    deleted.push_back(key);
    return code;
  };
  const auto older = add_key(note);
  const auto newer = add_key(note);
  attributes.set(owner, older, &value);
  attributes.set(owner, newer, &value);
  CHECK(error_of([&] { attributes.erase(owner, *older); }) == MPI_ERR_IO);
  code = MPI_SUCCESS;
  attributes.clear(owner);
  CHECK(deleted == std::vector{older->number, newer->number, older->number});
}

TEST_CASE("an object goes with its last Ref") {
  struct Watched : base::Counted {
    explicit Watched(int& count) : destructions{count} {}
    ~Watched() { ++destructions; }

    int& destructions;
  };

  int destructions = 0;
  auto first = base::make_ref<Watched>(destructions);
  base::Ref<Watched> second{*first};
  base::Ref<Watched> third = second;
  first = {};
  second = std::move(third);
  CHECK(destructions == 0);
  second = {};
  CHECK(destructions == 1);
}

}  // namespace
}  // namespace weft::mpi
