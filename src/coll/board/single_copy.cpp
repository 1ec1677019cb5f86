// In a first round the ranks post where their buffers lie, and then each copies what it is to. In a
// second they say that they have left each other's memory, and whether the kernel refused.
#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "btl_shm/peer_memory.hpp"
#include "coll/blocks.hpp"
#include "coll/board/algorithms.hpp"
#include "coll/board/sitting.hpp"
#include "coll/scratch.hpp"
#include "datatype/reducer.hpp"

namespace weft::coll {
namespace {

// Long enough to hide a system call, and short enough to be folded and passed on from the cache:
// weft-bench allreduce --buffers host -b 1M.
constexpr std::size_t fold_stretch_bytes = 256 * base::kibibyte;

struct RemoteSpan {
  btl_shm::RemoteAddress start{};
  std::size_t bytes = 0;
};

struct Whereabouts {
  RemoteSpan input;
  RemoteSpan output;
};

// The buffers of another rank. Whatever cannot be done to them declines the call.
class RemoteBuffers {
 public:
  RemoteBuffers(Sitting& sitting, Rank rank) : sitting_{sitting} {
    const base::Bytes post = sitting.read(rank);
    if (post.size() != sizeof where_) {
      return;
    }
    where_ = base::read_as<Whereabouts>(post);
    const Team& team = sitting.call().team();
    try {
      memory_ = team.resources().memory_of(team.context().members()[rank].peer);
    } catch (...) {
      sitting.call().record(base::current_error());
    }
  }

  void read_input(base::MutableBytes to, std::size_t offset) const {
    if (!can_reach(where_.input, offset + to.size()) ||
        !memory_->read(to, where_.input.start + offset)) {
      sitting_.decline();
    }
  }

  void write_output(std::size_t offset, base::Bytes from) const {
    if (!can_reach(where_.output, offset + from.size()) ||
        !memory_->write(where_.output.start + offset, from)) {
      sitting_.decline();
    }
  }

 private:
  bool can_reach(RemoteSpan span, std::size_t end) const {
    return sitting_.is_sound() && memory_ != nullptr && end <= span.bytes;
  }

  Sitting& sitting_;
  Whereabouts where_;
  btl_shm::PeerMemory* memory_ = nullptr;
};

void give_whereabouts(Sitting& sitting) {
  const Job& job = sitting.job();
  const Whereabouts own{{btl_shm::address_for_peer(job.input.address), job.input.bytes},
                        {btl_shm::address_for_peer(job.output.address), job.output.bytes}};
  sitting.copy(sitting.slot(sizeof own), base::bytes_of(own));

  // After a refusal the next algorithm needs the input as it was.
  const bool spoils_input = job.in_place && job.collective != Collective::allgather;
  if (spoils_input || (job.reducer != nullptr && job.reducer->is_user())) {
    sitting.decline();
  }
}

// The root writes one share to every rank while they read the rest, so all copy as much.
void copy_from_root(Sitting& sitting) {
  const Job& job = sitting.job();
  const std::size_t pushed = Blocks::shares(sitting.piece_bytes(), sitting.size(), 1).bytes(0);
  if (sitting.rank() == job.root) {
    sitting.for_each_other([&](Rank rank) {
      RemoteBuffers{sitting, rank}.write_output(0, sitting.input().first(pushed));
    });
  } else {
    RemoteBuffers{sitting, job.root}.read_input(sitting.output().subspan(pushed), pushed);
  }
}

void copy_own_block(Sitting& sitting) {
  sitting.copy(sitting.output(sitting.rank()), sitting.job().input.span());
}

void copy_blocks(Sitting& sitting) {
  sitting.for_each_other([&](Rank rank) {
    RemoteBuffers{sitting, rank}.read_input(sitting.output(rank), 0);
  });
}

void copy_own_part(Sitting& sitting) {
  sitting.copy(sitting.output(sitting.rank()), sitting.input(sitting.rank()));
}

void copy_parts(Sitting& sitting) {
  const std::size_t offset = sitting.rank() * sitting.job().bytes;
  sitting.for_each_other([&](Rank rank) {
    RemoteBuffers{sitting, rank}.read_input(sitting.output(rank), offset);
  });
}

// `result` is this rank's own place for the stretch at `offset`, and `spare` is as long.
void fold_stretch(Sitting& sitting, base::MutableBytes result, std::size_t offset,
                  base::MutableBytes spare) {
  const std::byte* so_far = nullptr;
  for (Rank rank = 0; rank < sitting.size(); ++rank) {
    const std::byte* operand = sitting.input().data() + offset;
    if (rank != sitting.rank()) {
      const base::MutableBytes place = so_far == result.data() ? spare : result;
      RemoteBuffers{sitting, rank}.read_input(place, offset);
      operand = place.data();
    }
    if (rank != 0 && sitting.is_sound()) {
      sitting.job().reducer->apply_on_host(result.data(), so_far, operand, result.size());
    }
    so_far = rank == 0 ? operand : result.data();
  }
}

// Each rank folds its share of all the inputs, and writes it to all the outputs.
void fold_own_share(Sitting& sitting) {
  const std::size_t unit = sitting.job().reducer->unit_bytes();
  const Blocks shares = Blocks::shares(sitting.job().bytes, sitting.size(), unit);
  const std::size_t end = shares.start(sitting.rank() + 1);
  const std::size_t stretch = std::min(fold_stretch_bytes / unit * unit, shares.bytes(0));
  const Scratch spare = Scratch::on_host(sitting.call(), stretch);
  for (std::size_t offset = shares.start(sitting.rank()); offset < end; offset += stretch) {
    const auto result = sitting.output().subspan(offset, std::min(stretch, end - offset));
    fold_stretch(sitting, result, offset, spare.buffer().span().first(result.size()));
    sitting.for_each_other([&](Rank rank) {
      RemoteBuffers{sitting, rank}.write_output(offset, result);
    });
  }
}

// Reading a post is what passes its rank's failure on.
void take_failures(Sitting& sitting) {
  sitting.for_each_other([&](Rank rank) { sitting.read(rank); });
}

template <Move::Action keep, Move::Action take>
Script single_copy_script() {
  static constexpr std::array moves{
      Move{.flow = Move::Flow::all_to_all, .give = give_whereabouts, .keep = keep, .take = take},
      Move{.flow = Move::Flow::all_to_all, .take = take_failures}};
  return {Script::Posts::addresses, moves};
}

}  // namespace

Script single_copy_bcast(const Job& /*job*/, int /*ranks*/) {
  return single_copy_script<nullptr, copy_from_root>();
}

Script single_copy_allgather(const Job& /*job*/, int /*ranks*/) {
  return single_copy_script<copy_own_block, copy_blocks>();
}

Script single_copy_alltoall(const Job& /*job*/, int /*ranks*/) {
  return single_copy_script<copy_own_part, copy_parts>();
}

Script single_copy_allreduce(const Job& /*job*/, int /*ranks*/) {
  return single_copy_script<nullptr, fold_own_share>();
}

}  // namespace weft::coll
