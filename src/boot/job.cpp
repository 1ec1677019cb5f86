#include "boot/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/cpu.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "boot/pmix_client.hpp"
#include "boot/surroundings.hpp"

namespace weft::boot {
namespace {

constexpr std::string_view host_key = "boot.host";
constexpr std::string_view memory_domain_key = "boot.memory_domain";
constexpr std::string_view processors_key = "boot.processors";

// A round's cards travel as one value. So a peer costs one look-up, and nobody asks PMIx for a key
// that does not exist, which it answers only after a time-out. PMIx caches, so keys are not reused.
std::string key_of_round(int round) {
  return base::format("weft.cards.{}", round);
}

base::Bytes bytes_of_text(std::string_view text) {
  return std::as_bytes(std::span{text});
}

std::string text_of(base::Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void append_field(std::vector<std::byte>& bundle, base::Bytes field) {
  const std::uint64_t size = field.size();
  const base::Bytes header = base::bytes_of(size);
  bundle.insert(bundle.end(), header.begin(), header.end());
  bundle.insert(bundle.end(), field.begin(), field.end());
}

base::Bytes take(base::Bytes& bundle, std::size_t size) {
  if (size > bundle.size()) {
    base::fail(MPI_ERR_OTHER, "a peer's cards are cut short; do all ranks run the same Weft?");
  }
  return std::exchange(bundle, bundle.subspan(size)).first(size);
}

base::Bytes take_field(base::Bytes& bundle) {
  const auto size = base::read_as<std::uint64_t>(take(bundle, sizeof(std::uint64_t)));
  return take(bundle, size);
}

// A launcher reads our output through a pipe, where the C library would hold lines back: a log
// would lag, and a rank that is killed would lose its last words.
void write_output_by_line() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::fflush(stdout);
}

}  // namespace

Job::Job() {
  if (!launcher_offers_pmix()) {
    refuse_other_launchers();
    name_.job = base::format("alone.{}.{}.{}", own_host_name(), getpid(), base::now());
    return;
  }
  client_ = std::make_unique<PmixClient>();
  name_ = client_->name();
  const PmixClient::Layout layout = client_->layout();
  size_ = layout.job_size;
  app_number_ = app_number_from_mpirun().value_or(layout.app_number);
  universe_size_ = layout.universe_size;
  ranks_on_node_ = layout.ranks_on_node;
  rank_on_node_ = layout.rank_on_node;
  write_output_by_line();
}

Job::~Job() = default;

ProcessName Job::name_of(Peer peer) const {
  if (std::cmp_less(index_of(peer), size_)) {
    return {name_.job, static_cast<std::uint32_t>(peer)};
  }
  return strangers_.at(index_of(peer) - size_);
}

Peer Job::peer_named(const ProcessName& name) {
  if (name.job == name_.job) {
    return Peer{name.rank};
  }
  const auto position = std::ranges::find(strangers_, name) - strangers_.begin();
  if (position == std::ssize(strangers_)) {
    strangers_.push_back(name);
  }
  return static_cast<Peer>(size_ + position);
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
  unsent_[std::string{key}].assign(card.begin(), card.end());
}

std::optional<std::vector<std::byte>> Job::card_of(Peer peer, std::string_view key) {
  const Cards& cards = cards_of(peer);
  const auto card = cards.find(key);
  if (card == cards.end()) {
    return std::nullopt;
  }
  return card->second;
}

void Job::exchange_cards() {
  publish(host_key, bytes_of_text(own_host_name()));
  publish(memory_domain_key, bytes_of_text(own_memory_domain()));
  publish(processors_key, own_processor_mask());
  ++round_;
  if (client_) {
    std::vector<std::byte> bundle;
    for (const auto& [key, card] : unsent_) {
      append_field(bundle, bytes_of_text(key));
      append_field(bundle, card);
    }
    client_->exchange(key_of_round(round_), bundle);
  }
  cards_.clear();
  cards_.emplace(self(), std::exchange(unsent_, {}));
}

void Job::barrier(const std::function<void()>& while_waiting) {
  if (client_) {
    client_->barrier(while_waiting);
  }
}

void Job::abort(int code, std::string_view why) {
  std::fflush(nullptr);
  // prterun and srun would drop a message that went through PMIx.
  if (!why.empty()) {
    base::print_line(why);
  }
  if (client_) {
    client_->abort(code);
  }
  // Only eight bits reach the parent, and a failure must not look like success.
  std::_Exit(code != 0 && code % 256 == 0 ? EXIT_FAILURE : code);
}

std::optional<pid_t> Job::launcher_pid() const {
  return client_ ? nearest_ancestor_outside(name_.job) : std::nullopt;
}

std::string Job::host_name(Peer peer) {
  return peer == self() ? own_host_name() : text_card_of(peer, host_key);
}

bool Job::oversubscribed() {
  if (const auto quota = processor_quota(); quota && *quota < ranks_on_node_) {
    return true;
  }
  ProcessorSet processors;
  processors.add(own_processor_mask());
  if (processors.count() >= ranks_on_node_) {
    return false;
  }
  for (const std::uint32_t rank : client_->ranks_on_node()) {
    processors.add(bytes_of_text(text_card_of(Peer{rank}, processors_key)));
    if (processors.count() >= ranks_on_node_) {
      return false;
    }
  }
  return true;
}

const Job::Cards& Job::cards_of(Peer peer) {
  if (const auto known = cards_.find(peer); known != cards_.end()) {
    return known->second;
  }
  const ProcessName name = name_of(peer);
  if (round_ == 0 || !client_) {
    base::fail(MPI_ERR_INTERN, "no cards were exchanged with rank {} of {}", name.rank, name.job);
  }
  // Another job counts its own rounds, of which only the first is sure to exist.
  const int round = name.job == name_.job ? round_ : 1;
  const std::vector<std::byte> bundle = client_->fetch(name, key_of_round(round));
  Cards cards;
  for (base::Bytes rest = bundle; !rest.empty();) {
    const std::string key = text_of(take_field(rest));
    const base::Bytes card = take_field(rest);
    cards[key].assign(card.begin(), card.end());
  }
  return cards_.emplace(peer, std::move(cards)).first->second;
}

std::string Job::text_card_of(Peer peer, std::string_view key) {
  return text_of(cards_of(peer).at(std::string{key}));
}

}  // namespace weft::boot
