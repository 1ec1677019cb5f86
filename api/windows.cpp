// Making, querying and freeing windows, and their synchronisation.
#include "api/communicators.hpp"
#include "api/windows_entries.hpp"
#include "mpi/rma/window.hpp"

namespace weft::api {
namespace {

using rma::Window;

MPI_Win create_window(const rma::CreateArgs& create_args, const mpi::Info& info,
                      mpi::Communicator& comm) {
  const base::Ref parent{as_intra(comm)};
  const auto window = Window::create(comm, create_args, {info, memory_kinds_of(comm)});
  window->set_handle(objects().windows.add(window));
  return window->handle();
}

}  // namespace

MPI_Win win_create(void* base, MPI_Aint size, MPI_Count disp_unit, const mpi::Info& info,
                   mpi::Communicator& comm) {
  return create_window({MPI_WIN_FLAVOR_CREATE, base, size, disp_unit}, info, comm);
}

void win_allocate(MPI_Aint size, MPI_Count disp_unit, const mpi::Info& info,
                  mpi::Communicator& comm, void*& baseptr, MPI_Win& win) {
  win = create_window({MPI_WIN_FLAVOR_ALLOCATE, nullptr, size, disp_unit}, info, comm);
  baseptr = to_window(win).memory().address;
}

void win_allocate_shared(MPI_Aint size, MPI_Count disp_unit, const mpi::Info& info,
                         mpi::Communicator& comm, void*& baseptr, MPI_Win& win) {
  win = create_window({MPI_WIN_FLAVOR_SHARED, nullptr, size, disp_unit}, info, comm);
  baseptr = to_window(win).memory().address;
}

MPI_Win win_create_dynamic(const mpi::Info& info, mpi::Communicator& comm) {
  return create_window({MPI_WIN_FLAVOR_DYNAMIC}, info, comm);
}

void win_shared_query(Window& win, int rank, MPI_Aint& size, MPI_Count& disp_unit, void*& baseptr) {
  const rma::Target part = win.shared_part(rank);
  size = static_cast<MPI_Aint>(part.bytes);
  disp_unit = part.unit;
  baseptr = part.mapped;
}

void win_attach(Window& win, void* base, MPI_Aint size) {
  win.attach(base, size);
}

void win_detach(Window& win, const void* base) {
  win.detach(base);
}

void win_free(MPI_Win& win) {
  Window& leaving = to_window(win);
  leaving.check_may_close();
  leaving.attributes.clear(leaving.as_attribute_owner());
  const base::FirstError failure = leaving.close();
  const auto last_owner = objects().windows.release(std::exchange(win, MPI_WIN_NULL));
  if (const base::Error* error = failure.error()) {
    throw mpi::RequestError{*error, &leaving.communicator()};
  }
}

MPI_Group win_get_group(Window& win) {
  return new_handle(win.communicator().group());
}

void win_set_info(Window& win, const mpi::Info& info) {
  win.hints.update(info);
}

MPI_Info win_get_info(Window& win) {
  return new_handle(win.hints.report());
}

void win_fence(int assert, Window& win) {
  engine().gpu_contexts().order_copies_before_reused_buffers();
  win.fence(assert);
}

void win_start(const mpi::Group& group, int assert, Window& win) {
  win.start(group, assert);
}

void win_complete(Window& win) {
  win.complete();
}

void win_post(const mpi::Group& group, int assert, Window& win) {
  engine().gpu_contexts().order_copies_before_reused_buffers();
  win.post(group, assert);
}

void win_wait(Window& win) {
  win.wait();
}

bool win_test(Window& win) {
  return win.test();
}

void win_lock(int lock_type, int rank, int assert, Window& win) {
  win.lock(lock_type, rank, assert);
}

void win_lock_all(int assert, Window& win) {
  win.lock_all(assert);
}

void win_unlock(int rank, Window& win) {
  engine().gpu_contexts().order_copies_before_reused_buffers();
  win.unlock(rank);
}

void win_unlock_all(Window& win) {
  engine().gpu_contexts().order_copies_before_reused_buffers();
  win.unlock_all();
}

void win_flush(int rank, Window& win) {
  win.flush(rank, Window::FlushKind::target);
}

void win_flush_all(Window& win) {
  win.flush_all(Window::FlushKind::target);
}

void win_flush_local(int rank, Window& win) {
  win.flush(rank, Window::FlushKind::origin);
}

void win_flush_local_all(Window& win) {
  win.flush_all(Window::FlushKind::origin);
}

void win_sync(Window& win) {
  engine().gpu_contexts().order_copies_before_reused_buffers();
  win.sync();
}

}  // namespace weft::api
