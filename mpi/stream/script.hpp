// The host's half of a run of enqueued calls, which a task plays in step with the stream.
//
// The two share one word of pinned memory. The stream writes 2n there on passing its nth cue, and
// the host writes 2n + 1 to release a wait that comes after that cue. A cue follows every wait, so
// no value outlasts its use, and a graph can be replayed with nothing to reset.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "gpu/block_cache.hpp"
#include "mpi/stream/failures.hpp"
#include "mpi/stream/operation.hpp"
#include "pml/progress/progress.hpp"

namespace weft::stream {

class Script : public std::enable_shared_from_this<Script>, base::Immovable {
 public:
  // For calls that go straight to a stream. Each step is played once, and then forgotten.
  Script(std::shared_ptr<Staging> staging, pml::Progress& progress,
         std::shared_ptr<Failures> failures);

  // For calls that are captured from the same stream, and played at every launch of their graph.
  std::shared_ptr<Script> for_graph(std::shared_ptr<const std::atomic<bool>> graph_has_ended);

  const std::shared_ptr<Staging>& staging() const { return staging_; }
  bool is_for_graph() const { return graph_has_ended_ != nullptr; }

  // Pinned memory that every step from now on may use. It can be given back as soon as the cue
  // after its last use has been added, so running far ahead of the stream takes no more of it.
  gpu::Block take_block(std::size_t bytes);
  void give_back(gpu::Block block);

  // Give next_cue() to the stream, then call add_cue(). Later steps wait until it has been passed.
  Signal next_cue() const { return {word(), 2 * (cues_ + 1)}; }
  Signal last_cue() const { return {word(), 2 * cues_}; }
  void add_cue() { ++cues_; }
  bool has_cues() const { return cues_ != 0; }

  void add_start(SharedOperation operation);

  // Returns the value for which the stream must wait at word(). A cue must follow.
  std::uint32_t add_wait(std::vector<SharedOperation> operations);
  std::uint32_t* word() const;

  // Keeps the operations, and the script, until the stream has passed the latest cue.
  void add_farewell(std::vector<SharedOperation> operations);

  // A graph needs the links that it uses for as long as it lives.
  void keep(const std::shared_ptr<Links>& links);

  bool has_passed(const Signal& cue) const;

  // After a CUDA failure between a wait and its cue, stream and host are out of step for good.
  bool is_broken = false;

 private:
  enum class Action { start, wait, farewell };

  struct Step {
    Action action;
    Signal cue;  // The latest before it.
    std::vector<SharedOperation> operations;
  };

  void add(Action action, std::vector<SharedOperation> operations);
  std::atomic_ref<std::uint32_t> shared_word() const { return std::atomic_ref{*word()}; }
  bool is_launched() const;
  bool owes_a_start() const;

  base::Task<> take(const Step& step);
  static base::Task<> play(std::shared_ptr<Script> self);
  static base::Task<> replay(std::shared_ptr<Script> self,
                             std::shared_ptr<const Script> uncaptured);

  std::shared_ptr<Staging> staging_;
  pml::Progress& progress_;
  std::shared_ptr<Failures> failures_;
  std::shared_ptr<const std::atomic<bool>> graph_has_ended_;

  gpu::Block word_;
  std::multimap<std::size_t, gpu::Block> spare_blocks_;

  std::set<std::shared_ptr<Links>> links_;
  std::deque<Step> steps_;
  std::uint32_t cues_ = 0;
  std::uint32_t last_release_ = 0;
  std::size_t unawaited_ = 0;
  bool is_playing_ = false;
};

}  // namespace weft::stream
