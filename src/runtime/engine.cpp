#include "runtime/engine.hpp"

#include <utility>

#include "datatype/kernels.hpp"
#include "hang/watch.hpp"
#include "runtime/connections.hpp"
#include "runtime/dozing.hpp"
#include "runtime/herald.hpp"
#include "runtime/path_review.hpp"
#include "runtime/traffic_meter.hpp"
#include "runtime/transports.hpp"

namespace weft::runtime {

Engine::Engine(base::Settings settings, boot::Job& job, bool threads)
    : settings_{std::move(settings)},
      job_{job},
      gpus_{settings_, datatype::kernels(), scheduler_},
      herald_{std::make_unique<Herald>(
          settings_, job_, scheduler_, dispatcher_,
          [this](boot::Peer peer) { return transports_->route_to(peer); })},
      ports_{std::make_unique<Ports>(*this)},
      transports_{Transports::open({settings_, job_, locality_, status_offer_, scheduler_,
                                    dispatcher_, descriptors_, acquaintances_, gpus_.available()})},
      path_review_{std::make_unique<PathReview>(settings_, job_, transports_->ucx())},
      messenger_{settings_, scheduler_, job_, dispatcher_,
                 [this](boot::Peer peer) {
                   const btl::Route route = transports_->route_to(peer);
                   path_review_->review_route(peer);
                   return route;
                 }},
      collectives_{settings_},
      progress_{scheduler_, settings_.progress_thread} {
  for (btl::Transport* transport : transports_->polled()) {
    progress_.add(*transport);
  }
  gpus_.on_new_context = [this](const gpu::Context& context) { path_review_->review_gpu(context); };
  // Boards and mapped buffers carry no checksums, so WEFT_CHECK has collectives use messages.
  collectives_.use(settings_.check ? nullptr : transports_->remote_memory());
  collectives_.order_rings_by([this](boot::Peer peer) { return locality_.ring_position(peer); });
  if (settings_.btl != "ucx" && !settings_.check) {
    collectives_.use(&boards_);
    collectives_.find_memory_by([this](boot::Peer peer) { return transports_->memory_of(peer); });
  }
  collectives_.size_check().start(dispatcher_, progress_,
                                  [this](boot::Peer peer) { return transports_->route_to(peer); });
  choose_how_to_wait();
  if (threads) {
    progress_.lock().enable();
    progress_.lock().unlock();
    progress_.lookout().add(hang::threads);
  }
  if (transports_->ucx() != nullptr) {
    progress_.lookout().add(hang::network);
  }
  watch_ = status_offer_.start_watch(settings_, progress_.lookout());
}

Engine::~Engine() = default;

void Engine::measure_traffic() {
  if (!dispatcher_.has_tap()) {
    dispatcher_.set_tap(
        traffic_meter([this](boot::Peer peer) { return transports_->path_from(peer); }));
  }
}

void Engine::finish() {
  progress_.stop_helper();
  messenger_.stop_returning_credit();
  acquaintances_.leave_all();
  for (const base::Pause pause = dozing(*this); !acquaintances_.empty();) {
    pause();
  }
  progress_.wait_until([this] { return herald_->is_settled(); });
  transports_->close(progress_);

  // What is left are operations that the program started and never completed.
  gpus_.courier().catch_up();
  scheduler_.abandon_tasks();
}

void Engine::add_ucx() {
  if (transports_->ucx() == nullptr) {
    transports_->open_ucx();
    progress_.add(*transports_->ucx());
    path_review_->watch(*transports_->ucx());
  }
}

void Engine::forget_memory_of(boot::Peer peer) {
  transports_->forget_memory_of(peer);
  boards_.forget(peer);
}

void Engine::choose_how_to_wait(std::span<const boot::Peer> guests) {
  progress_.set_cores_are_shared(settings_.yield == "auto" ? job_.oversubscribed(guests)
                                                           : settings_.yield == "always");
}

}  // namespace weft::runtime
