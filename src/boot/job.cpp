#include "boot/job.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/cpu.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/rank_report.hpp"
#include "boot/abort.hpp"
#include "boot/names.hpp"
#include "boot/pmix_client.hpp"
#include "boot/spawner.hpp"
#include "boot/surroundings.hpp"

namespace weft::boot {
namespace {

constexpr std::string_view host_key = "boot.host";
constexpr std::string_view memory_domain_key = "boot.memory_domain";
constexpr std::string_view processors_key = "boot.processors";

// A round's cards travel as one value. So a peer costs one look-up, and nobody asks PMIx for a key
// that does not exist, which it answers only after a time-out. PMIx caches, so keys are not reused.
// An engine that has met another rank ends only with MPI_Finalize or with the process, so all ranks
// count such engines alike.
int engines_that_met_others = 0;

std::string second_key(const std::string& first) {
  return first + ".second";
}

base::Packed pack_cards(const Cards& cards) {
  base::FieldWriter writer;
  for (const auto& [key, card] : cards) {
    writer.text(key);
    writer.bytes(card);
  }
  return writer.packed();
}

Cards unpack_cards(base::Bytes packed) {
  Cards cards;
  for (base::FieldReader reader{packed}; !reader.at_end();) {
    const std::string key = reader.text();
    const base::Bytes card = reader.bytes();
    cards[key].assign(card.begin(), card.end());
  }
  return cards;
}

// The variable may have come through another launcher, from an mpirun around that one.
std::optional<base::SocketName> desk_of_mpirun(std::string_view job) {
  const char* desk = std::getenv(base::spawn_desk_variable);
  return desk != nullptr && job.starts_with("weft.") ? base::parse_socket_name(desk) : std::nullopt;
}

// A launcher reads our output through a pipe, where the C library would hold lines back: a log
// would lag, and a rank that is killed would lose its last words.
void write_output_by_line() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::fflush(stdout);
}

}  // namespace

Job::Job() : is_child_of_rank_{descends_from_rank()} {
  const bool is_alone = is_child_of_rank_ || is_typed_in_slurm_shell();
  if (!is_alone && launcher_offers_pmix()) {
    meet_launcher();
  } else {
    if (!is_alone) {
      refuse_other_launchers();
    }
    name_.job = base::format("alone.{}.{}.{}", own_host_name(), getpid(), base::now());
  }
  const std::optional<base::SocketName> desk = desk_of_mpirun(name_.job);
  is_under_mpirun_ = desk.has_value();
  spawner_ =
      std::make_unique<Spawner>(desk, foreign_launcher(), [this](int code) { abort(code, ""); });
}

Job::~Job() = default;

void Job::meet_launcher() {
  client_ = std::make_unique<PmixClient>();
  mark_as_rank();
  reserve_memory_for_abort();
  inheritance_ = Inheritance::from_environment();
  name_ = client_->name();
  const PmixClient::Layout layout = client_->layout();
  size_ = layout.job_size;
  app_number_ =
      inheritance_.app_number.value_or(app_number_from_mpirun().value_or(layout.app_number));
  universe_size_ = layout.universe_size;
  ranks_on_node_ = layout.ranks_on_node;
  rank_on_node_ = layout.rank_on_node;
  write_output_by_line();
}

ProcessName Job::name_of(Peer peer) const {
  if (is_of_own_job(peer)) {
    return {name_.job, static_cast<std::uint32_t>(peer)};
  }
  return strangers_.at(index_of(peer) - size_).name;
}

Peer Job::peer_named(const ProcessName& name) {
  if (name.job == name_.job) {
    return Peer{name.rank};
  }
  const auto known = strangers_by_name_.find(name);
  return known != strangers_by_name_.end() ? known->second : add_stranger(name);
}

Peer Job::add_stranger(const ProcessName& name) {
  strangers_.push_back({name});
  return strangers_by_name_[name] = static_cast<Peer>(size_ + strangers_.size() - 1);
}

bool Job::shares_memory_with(Peer peer) {
  return node_of(peer) == node_of(self());
}

int Job::node_of(Peer peer) {
  if (const auto known = nodes_.find(peer); known != nodes_.end()) {
    return known->second;
  }
  const std::string domain =
      peer == self() ? own_memory_domain() : text_card_of(peer, memory_domain_key);
  const auto next_number = static_cast<int>(node_numbers_.size());
  const int number = node_numbers_.try_emplace(domain, next_number).first->second;
  nodes_.emplace(peer, number);
  return number;
}

void Job::publish(std::string_view key, base::Bytes card) {
  cards_[self()][std::string{key}].assign(card.begin(), card.end());
}

// Flattened hot paths ask this once, and must not take in all of the exchange for it.
[[gnu::noinline]] std::optional<std::vector<std::byte>> Job::card_of(Peer peer,
                                                                     std::string_view key) {
  const Cards& cards = cards_of(peer);
  const auto card = cards.find(key);
  if (card == cards.end()) {
    return std::nullopt;
  }
  return card->second;
}

void Job::start_round() {
  round_ = base::random_word();
  cards_.clear();
  cards_key_.clear();
  republished_.clear();
  met_.clear();
  has_met_all_ = false;
  publish(host_key, base::bytes_of_text(own_host_name()));
  publish(memory_domain_key, base::bytes_of_text(own_memory_domain()));
}

std::unique_ptr<Fence> Job::begin_exchange(const Ranks& ranks) {
  const auto next = std::ranges::upper_bound(ranks, name_.rank);
  report(base::awaits_report, std::ssize(ranks) == size_
                                  ? base::whole_job
                                  : static_cast<int>(next == ranks.end() ? ranks.front() : *next));
  if (ranks.size() == 1) {
    return nullptr;
  }
  if (cards_key_.empty()) {
    cards_key_ = base::format("weft.cards.{}", ++engines_that_met_others);
    client_->commit(cards_key_, own_packed_cards());
  }
  return std::make_unique<Fence>(
      name_.job, size_, ranks,
      Fence::Values{cards_key_, neighbours(), engines_that_met_others > 1});
}

std::unique_ptr<Fence> Job::begin_second_exchange(const Ranks& ranks) {
  if (republished_.empty()) {
    client_->commit(second_key(cards_key_), own_packed_cards());
  }
  for (const std::uint32_t rank : ranks) {
    if (const Peer peer{rank}; !shares_memory_with(peer) && republished_.insert(peer).second) {
      cards_.erase(peer);
    }
  }
  return std::make_unique<Fence>(name_.job, size_, ranks,
                                 Fence::Values{second_key(cards_key_), neighbours()});
}

void Job::end_exchange(const Ranks& ranks) {
  if (std::ssize(ranks) == size_) {
    met_ = {ranks};
    has_met_all_ = true;
  } else if (!has_met_all_) {
    met_.insert(ranks);
  }
}

Ranks Job::all_ranks() const {
  Ranks ranks(size_);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

// The engine may have bound the process since the round started.
base::Packed Job::own_packed_cards() {
  publish(processors_key, own_processor_mask());
  return pack_cards(cards_[self()]);
}

base::Packed Job::introduction() {
  base::FieldWriter writer;
  writer.text(name_.job);
  writer.value(name_.rank);
  writer.value(round_);
  writer.bytes(own_packed_cards());
  return writer.packed();
}

Peer Job::learn(base::Bytes introduction) {
  base::FieldReader reader{introduction};
  const ProcessName name{reader.text(), reader.value<std::uint32_t>()};
  const auto round = reader.value<std::uint64_t>();
  Peer peer = peer_named(name);
  if (is_of_own_job(peer)) {
    return peer;
  }
  // A process that has started a new engine is a new peer, since the old connections lead nowhere.
  if (strangers_[index_of(peer) - size_].round.value_or(round) != round) {
    peer = add_stranger(name);
  }
  strangers_[index_of(peer) - size_].round = round;
  cards_[peer] = unpack_cards(reader.bytes());
  return peer;
}

void Job::barrier(const std::function<void()>& while_waiting) {
  if (!has_met_all_ || size_ == 1) {
    return;
  }
  for (Fence fence{name_.job, size_, all_ranks()}; !fence.has_ended();) {
    while_waiting();
    // The fence needs PMIx's thread, which may be bound to the same core as this one.
    sched_yield();
  }
}

void Job::abort(int code, std::string_view why) noexcept {
  std::fflush(nullptr);
  // prterun and srun would drop a message that went through PMIx.
  if (!why.empty()) {
    base::print_line(why);
  }
  if (client_) {
    begin_abort(code);
    client_->abort(code);
  }
  finish_abort(code);
}

void Job::set_connected(bool is_connected) {
  if (!inheritance_.parent_port.empty() &&
      std::exchange(is_connected_, is_connected) != is_connected) {
    report(base::connected_report, is_connected ? 1 : 0);
  }
}

void Job::report(const char* key, int value) {
  if (is_under_mpirun_) {
    client_->report(key, value);
  }
}

std::vector<std::uint32_t> Job::neighbours() const {
  return client_ ? client_->ranks_on_node() : std::vector{name_.rank};
}

std::optional<pid_t> Job::launcher_pid() const {
  return client_ ? nearest_ancestor_outside(name_.job) : std::nullopt;
}

std::string Job::host_name(Peer peer) {
  return peer == self() ? own_host_name() : text_card_of(peer, host_key);
}

bool Job::oversubscribed(std::span<const Peer> guests) {
  std::vector<Peer> neighbors;
  std::ranges::copy_if(guests, std::back_inserter(neighbors),
                       [this](Peer guest) { return shares_memory_with(guest); });
  const int processes = ranks_on_node_ + static_cast<int>(neighbors.size());
  if (const auto quota = processor_quota(); quota && *quota < processes) {
    return true;
  }
  if (client_) {
    for (const std::uint32_t rank : client_->ranks_on_node()) {
      const auto has_rank = [rank](const Ranks& met) {
        return std::ranges::binary_search(met, rank);
      };
      if (rank != name_.rank && std::ranges::any_of(met_, has_rank)) {
        neighbors.push_back(Peer{rank});
      }
    }
  }
  // Cards are fetched only for as long as there is doubt.
  ProcessorSet processors;
  processors.add(own_processor_mask());
  for (auto next = neighbors.begin(); processors.count() < processes; ++next) {
    if (next == neighbors.end()) {
      return true;
    }
    processors.add(base::bytes_of_text(text_card_of(*next, processors_key)));
  }
  return false;
}

const std::string& Job::family() const {
  return inheritance_.family.empty() ? name_.job : inheritance_.family;
}

std::unique_ptr<Names> Job::open_names(const std::string& scope) const {
  return std::make_unique<Names>(scope.empty() ? family() : scope, foreign_launcher());
}

const Cards& Job::cards_of(Peer peer) {
  if (const auto known = cards_.find(peer); known != cards_.end()) {
    return known->second;
  }
  const ProcessName name = name_of(peer);
  if (!has_met_others() || !is_of_own_job(peer)) {
    base::fail(MPI_ERR_INTERN, "no cards were exchanged with rank {} of {}", name.rank, name.job);
  }
  const std::string key = republished_.contains(peer) ? second_key(cards_key_) : cards_key_;
  return cards_[peer] = unpack_cards(client_->fetch(name, key));
}

std::string Job::text_card_of(Peer peer, std::string_view key) {
  return base::text_of(cards_of(peer).at(std::string{key}));
}

}  // namespace weft::boot
