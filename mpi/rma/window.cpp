#include "mpi/rma/window.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "mpi/comm/constructors.hpp"
#include "runtime/engine.hpp"

namespace weft::rma {

std::shared_ptr<Window> Window::create(mpi::Communicator& parent, const CreateArgs& create_args,
                                       Hints hints) {
  pml::Progress& progress = parent.engine().progress();
  base::Ref<mpi::Communicator> own = progress.run(mpi::duplicate(parent));
  own->error_handler = mpi::ErrorHandler::predefined(MPI_ERRORS_ARE_FATAL);
  own->name = "a window";
  WindowInfo window_info = progress.run(agree_on_window_info(*own, create_args, hints));
  return std::make_shared<Window>(std::move(own), std::move(window_info), std::move(hints));
}

Window::Window(base::Ref<mpi::Communicator> communicator, WindowInfo window_info, Hints given_hints)
    : hints{std::move(given_hints)},
      communicator_{std::move(communicator)},
      progress_{communicator_->engine().progress()},
      window_info_{std::move(window_info)},
      size_{static_cast<unsigned>(communicator_->size())},
      local_regions_{window_info_.own, window_info_.flavor == MPI_WIN_FLAVOR_DYNAMIC},
      paths_(size_),
      target_access_(size_, TargetAccess::none),
      grants_(size_),
      posts_{communicator_->engine().scheduler()} {
  const Target& own = window_info_.targets[communicator_->rank()];
  predefined_ = {.size = static_cast<MPI_Aint>(own.bytes),
                 .unit = std::in_range<int>(own.unit) ? static_cast<int>(own.unit) : MPI_UNDEFINED,
                 .flavor = window_info_.flavor};
  for (int rank = 0; is_rank(rank); ++rank) {
    if (window_info_.targets[rank].control != nullptr) {
      local_ranks_.push_back(rank);
    }
  }
  const bool is_in_segment = window_info_.flavor == MPI_WIN_FLAVOR_ALLOCATE ||
                             window_info_.flavor == MPI_WIN_FLAVOR_SHARED;
  if (size_ > 1 && !(is_in_segment && local_ranks_.size() == size_)) {
    target_handler_.emplace(communicator_->context(), local_regions_, own_control());
  }
  if (local_ranks_.size() > 1 && !is_in_segment && !own.on_device) {
    assist_handler_.emplace(*communicator_, own_control().assist_slot);
  }
}

base::FirstError Window::close() {
  base::FirstError failure = release_locks();
  failure.record(flush_busy_paths(FlushKind::target));
  for (int rank = 0; is_rank(rank); ++rank) {
    if (paths_[rank]) {
      paths_to(rank).messages().send_close();
    }
  }
  failure.record(flush_busy_paths(FlushKind::target));
  posts_.wait(progress_);

  // Mappings and keys go before the memory that they lead to.
  std::ranges::fill(paths_, nullptr);
  if (!window_info_.device_keys.empty()) {
    communicator_->engine().gpu_contexts().hurry_deferred_frees();
  }
  progress_.run(coll::barrier(mpi::blocking_call(*communicator_)));
  assist_handler_.reset();
  if (target_handler_) {
    target_handler_->stop(progress_);
  }
  return failure;
}

// An error handler is given its object's handle untyped, so the duplicate can stand for the window.
MPI_Win Window::handle() const {
  return static_cast<MPI_Win>(mpi::AnyHandle{communicator_->handle});
}

void Window::set_handle(MPI_Win handle) {
  communicator_->handle = static_cast<MPI_Comm>(mpi::AnyHandle{handle});
}

// Reports name the communicator on which a rank waits.
void Window::set_name(std::string name) {
  communicator_->name = "window " + name;
  name_ = std::move(name);
}

std::optional<void*> Window::predefined_attribute(int key) {
  switch (key) {
    case MPI_WIN_BASE:
      return memory().address;
    case MPI_WIN_SIZE:
      return &predefined_.size;
    case MPI_WIN_DISP_UNIT:
      return &predefined_.unit;
    case MPI_WIN_CREATE_FLAVOR:
      return &predefined_.flavor;
    case MPI_WIN_MODEL:
      return &predefined_.model;
    default:
      return std::nullopt;
  }
}

Target Window::shared_part(int rank) const {
  if (window_info_.flavor == MPI_WIN_FLAVOR_DYNAMIC) {
    base::fail(MPI_ERR_RMA_FLAVOR, "a dynamic window has no memory to share");
  }
  const std::vector<Target>& targets = window_info_.targets;
  if (rank == MPI_PROC_NULL) {
    const auto first =
        std::ranges::find_if(targets, [](const Target& target) { return target.bytes != 0; });
    rank = first == targets.end() ? 0 : static_cast<int>(first - targets.begin());
  }
  check_rank(rank);
  return targets[rank].mapped != nullptr ? targets[rank] : Target{.unit = targets[rank].unit};
}

void Window::attach(void* address, std::int64_t bytes) {
  check_dynamic();
  const Buffer region = checked_memory(communicator_->engine(), address, bytes);
  Control& control = own_control();
  const std::unique_lock held = wait_for(control.spin_lock, progress_);
  local_regions_.attach(region);
  if (region.device == nullptr && region.bytes != 0) {
    control.attached.add(region.span());
  }
}

void Window::detach(const void* address) {
  check_dynamic();
  Control& control = own_control();
  const std::unique_lock held = wait_for(control.spin_lock, progress_);
  local_regions_.detach(static_cast<const std::byte*>(address));
  control.attached.remove(static_cast<const std::byte*>(address));
}

// The caller may give the paths work, so they are listed as busy.
Paths& Window::paths_to(int rank) {
  std::unique_ptr<Paths>& paths = paths_[rank];
  if (!paths) {
    paths = std::make_unique<Paths>(*communicator_, window_info_, local_regions_, rank);
  }
  mark_busy(*paths);
  return *paths;
}

// Call it again after a wait, during which another thread may have found the paths quiet.
void Window::mark_busy(Paths& paths) {
  if (!paths.linked()) {
    busy_.push_back(paths);
  }
}

void Window::check_dynamic() const {
  if (window_info_.flavor != MPI_WIN_FLAVOR_DYNAMIC) {
    base::fail(MPI_ERR_RMA_FLAVOR, "the window was not made by MPI_Win_create_dynamic");
  }
}

}  // namespace weft::rma
