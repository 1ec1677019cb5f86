// An open MPI file. file_operation.hpp reads and writes it.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/immovable.hpp"
#include "base/ref.hpp"
#include "coll/agree.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/io/hints.hpp"
#include "mpi/io/io_module.hpp"
#include "mpi/io/mode.hpp"
#include "mpi/io/shared_pointer.hpp"
#include "mpi/io/storage.hpp"
#include "mpi/io/view.hpp"
#include "mpi/object/info.hpp"

namespace weft::io {

class FileOperation;
class SplitCollective;

struct ViewArguments {
  Offset displacement;
  datatype::SharedType etype;
  datatype::SharedType filetype;
  std::string_view datarep;
  mpi::Info info;
};

// Its functions wait, and release the lock meanwhile. A collective one has the same outcome on
// every rank, and first waits for this rank's reads and writes.
class File : base::Immovable {
 public:
  // Both are collective. A file is closed even if that throws.
  File(IoModule& io_module, mpi::Communicator& parent, std::string_view name, int mode,
       const mpi::Info& info);
  void close();
  ~File();

  static void remove(IoModule& io_module, std::string_view name);

  // A private duplicate. It holds the file's handle and error handler, where requests find them.
  mpi::Communicator& communicator() const { return *communicator_; }

  IoModule& io_module() const { return io_module_; }
  Mode mode() const { return mode_; }
  const View& view() const { return *view_; }
  bool atomic() const { return atomic_; }
  mpi::Info info() const;
  Offset size();

  // Collective. If it fails, even in checking one rank's arguments, so do all reads and writes
  // until a view is set: few programs look at the error, and the old view would misplace their
  // data.
  void set_view(const std::function<ViewArguments()>& check_arguments);

  // These are collective.
  void set_info(const mpi::Info& info);
  void set_atomic(bool atomic);
  void resize(Offset bytes);
  void reserve(Offset bytes);
  void sync();
  void seek_shared(Offset offset, int whence);

  void seek(Offset offset, int whence);
  Offset position() const;
  Offset shared_position();

  void wait_for_operations();

  // Null unless a split collective has begun and not ended.
  std::unique_ptr<SplitCollective> split_collective;

 private:
  friend class FileOperation;

  template <class Step>
  void collectively(Step step, const coll::MustMatch& must_match = {});
  template <class Step>
  void on_first_rank(Step step);
  template <class SystemCalls>
  auto unlocked(SystemCalls calls);
  template <class SystemCalls>
  void guarded(Range range, SystemCalls calls);

  void open(const mpi::Info& info);
  void open_shared_pointer();
  void check_has_view();
  void check_new_size(Offset bytes);
  void choose_locking();
  Offset target_of_seek(Offset current, Offset offset, int whence);
  pml::Progress& progress() const { return io_module_.engine().progress(); }

  IoModule& io_module_;
  base::Ref<mpi::Communicator> communicator_;
  std::string name_;
  std::string path_to_delete_;
  Mode mode_;
  Hints hints_;
  bool atomic_ = false;
  PosixFile::FileSystemKind file_system_kind_ = PosixFile::FileSystemKind::other;
  std::shared_ptr<const View> view_;
  std::optional<base::Error> view_error_;  // Of the last set_view.
  std::int64_t failed_views_ = 0;
  bool view_error_is_reported_ = false;
  std::optional<Storage> storage_;

  Offset position_ = 0;  // In the view's bytes, as the shared pointer is.
  std::optional<SharedPointer> shared_pointer_;
  std::size_t operations_ = 0;  // Those under way.
};

}  // namespace weft::io
