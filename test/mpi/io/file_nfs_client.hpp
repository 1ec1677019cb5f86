// A mock of NFS, which the tests cannot mount. It makes this rank a client of its own, and the
// real file the server's. It caches as Linux's client does when no time-out has passed:
//
//   - A name that was missing stays missing, unless it is opened with O_CREAT.
//   - A file's size and data are fetched when it is opened or locked, and at no other time.
//   - A write without a lock sends the whole cached page.
//   - There is no fallocate, so posix_fallocate rewrites each zero that it reads at a page's end.
#pragma once

#include <filesystem>

#include "base/immovable.hpp"

namespace weft::test {

// For as long as it lives, the library sees the folder on NFS. Use only blocking calls meanwhile.
class NfsClient : base::Immovable {
 public:
  explicit NfsClient(const std::filesystem::path& folder);
  ~NfsClient();

  static int locks_taken();
};

}  // namespace weft::test
