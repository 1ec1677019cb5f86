#include "coll/check/size_check.hpp"

#include <algorithm>
#include <set>
#include <utility>
#include <variant>

#include "base/error.hpp"
#include "base/log.hpp"
#include "coll/selection.hpp"
#include "pml/match/match_queues.hpp"
#include "pml/progress/progress.hpp"

namespace weft::coll {
namespace {

constexpr base::Nanoseconds check_interval = 1000 * base::millisecond;

// Healthy programs wait this long too, and then pay for a few packets and connections.
constexpr int checks_until_stalled = 3;

// A header never finds its match if the note of its call has been overwritten.
constexpr std::size_t most_early_headers = 1024;

// The ranks with which an algorithm can have this one exchange data directly.
std::set<Rank> likely_partners(const Team& team, Collective collective, Rank root, bool on_board) {
  const bool hears_from_all = team.rank() == root && is_rooted(collective) &&
                              (on_board || collective == Collective::gather);
  const int farthest = on_board && !hears_from_all ? 1 : team.size() - 1;
  std::set<Rank> partners{root};
  for (int distance = 1; distance <= farthest; distance += hears_from_all ? 1 : distance) {
    partners.insert((team.rank() + distance) % team.size());
    partners.insert((team.rank() - distance + team.size()) % team.size());
  }
  partners.erase(team.rank());
  return partners;
}

}  // namespace

SizeCheck::Scope::Scope(Call& call, const Args& args) {
  const char* name = call.take_name();
  if (name == nullptr) {
    return;
  }
  const Team& team = call.team();
  check_ = &team.resources().size_check();
  number_ = check_->calls_++;
  *own_note() = {.part = {.tag = call.tag(),
                          .bytes = args.bytes,
                          .context_id = team.context().match_queues()->id(),
                          .rank = team.rank(),
                          .collective = args.collective},
                 .call_name = name,
                 .team = &team,
                 .root = args.root};
}

SizeCheck::Scope::~Scope() {
  if (Note* note = own_note()) {
    note->team = nullptr;
  }
}

void SizeCheck::Scope::note_attempt(const Rule& row) {
  if (Note* note = own_note()) {
    ++note->part.attempts;
    note->row = &row;
    note->checks_since_start = 0;
  }
}

void SizeCheck::Scope::note_uneven_blocks() {
  if (Note* note = own_note()) {
    note->part.sizes = Sizes::uneven;
  }
}

// Null also if later calls have overwritten the note.
SizeCheck::Note* SizeCheck::Scope::own_note() const {
  if (check_ == nullptr || check_->calls_ - number_ > check_->notes_.size()) {
    return nullptr;
  }
  return &check_->notes_[number_ % check_->notes_.size()];
}

void SizeCheck::start(btl::Dispatcher& dispatcher, pml::Progress& progress, pml::Router router) {
  router_ = std::move(router);
  progress.when_idle([this] { check(); });
  dispatcher.on(Header::kind, [this](btl::Packet& packet) {
    const auto stalled = base::read_as<Header>(packet.header);
    if (!compare(stalled)) {
      early_.push_back(stalled);
    }
    if (early_.size() > most_early_headers) {
      early_.pop_front();
    }
  });
}

// Whether the call ends by itself on both ranks, be it with an error.
bool SizeCheck::is_tolerated(const Header& stalled, const Header& other) {
  if (stalled.sizes == Sizes::uneven || other.sizes == Sizes::uneven) {
    return stalled.sizes == other.sizes;
  }
  if (stalled.bytes == other.bytes) {
    return true;
  }
  if (stalled.sizes != other.sizes) {
    return false;
  }
  if (stalled.sizes == Sizes::compared_on_board) {
    const bool awaits_a_missing_contribution =
        stalled.collective == Collective::bcast && stalled.is_root && stalled.bytes > other.bytes;
    return !awaits_a_missing_contribution;
  }
  return stalled.sizes == Sizes::may_be_short && stalled.row == other.row;
}

SizeCheck::Header SizeCheck::header_for(const Note& note) {
  Header header = note.part;
  header.is_root = is_rooted(header.collective) && header.rank == note.root;
  if (note.row != nullptr) {
    header.row = static_cast<std::uint8_t>(note.row - rules_of(header.collective).data());
    if (std::holds_alternative<ChooseSchedule>(note.row->algorithm)) {
      header.sizes = Sizes::compared_on_board;
    } else if (sends_whole_blocks(*note.row)) {
      header.sizes = Sizes::may_be_short;
    }
  }
  return header;
}

void SizeCheck::check() {
  if (base::now() < next_check_) {
    return;
  }
  next_check_ = base::now() + check_interval;
  std::erase_if(early_, [this](const Header& stalled) { return compare(stalled); });
  for (Note& note : notes_) {
    if (note.team != nullptr && note.part.collective != Collective::barrier &&
        ++note.checks_since_start == checks_until_stalled) {
      report_stall(note);
    }
  }
}

// This rank is inside the call, so no rank of its job can have closed its transports.
void SizeCheck::report_stall(const Note& note) const {
  Header header = header_for(note);
  const pml::Context& context = note.team->context();
  const bool on_board = header.sizes == Sizes::compared_on_board;
  for (const Rank rank : likely_partners(*note.team, header.collective, note.root, on_board)) {
    const pml::Address partner = context.members()[rank];
    header.context_id = partner.context_id;
    try {
      if (context.pml().peer_table().is_of_own_job(partner.peer)) {
        router_(partner.peer).packets->send(partner.peer, btl::header_of(header));
      }
    } catch (const base::Error&) {
      // A rank that cannot be reached has died, which is for others to report.
      continue;
    }
  }
}

// Returns false if this rank has not got as far as the stalled one.
bool SizeCheck::compare(const Header& stalled) const {
  const auto note = std::ranges::find_if(notes_, [&](const Note& each) {
    return each.call_name != nullptr && each.part.context_id == stalled.context_id &&
           each.part.tag == stalled.tag && each.part.collective == stalled.collective;
  });
  if (note == notes_.end()) {
    return false;
  }
  const Header own = header_for(*note);
  if (own.attempts != 0 && own.attempts < stalled.attempts && note->team != nullptr) {
    return false;
  }
  const bool has_moved_on = stalled.attempts != 0 && own.attempts > stalled.attempts;
  if (has_moved_on || is_tolerated(stalled, own)) {
    return true;
  }
  const auto describe = [](const Header& part) {
    return part.sizes == Sizes::uneven
               ? base::format("rank {} sends and receives blocks of different sizes", part.rank)
               : base::format("rank {} has a size of {} bytes", part.rank, part.bytes);
  };
  base::end_process(
      base::format("{} cannot complete: in its communicator {}, but {}; counts and datatypes must "
                   "match on all ranks",
                   note->call_name, describe(stalled), describe(own)));
}

}  // namespace weft::coll
