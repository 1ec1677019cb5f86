#include "boot/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "base/cpu.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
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
std::string key_of_round(int round) {
  return base::format("weft.cards.{}", round);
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

Job::Job() {
  if (launcher_offers_pmix()) {
    meet_launcher();
  } else {
    refuse_other_launchers();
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
  unsent_[std::string{key}].assign(card.begin(), card.end());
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

void Job::exchange_cards() {
  publish(host_key, base::bytes_of_text(own_host_name()));
  publish(memory_domain_key, base::bytes_of_text(own_memory_domain()));
  publish(processors_key, own_processor_mask());
  ++round_;
  if (client_) {
    client_->exchange(key_of_round(round_), pack_cards(unsent_));
  }
  cards_.clear();
  cards_.emplace(self(), std::exchange(unsent_, {}));
}

base::Packed Job::introduction() {
  Cards& own = cards_[self()];
  own.merge(std::exchange(unsent_, {}));
  base::FieldWriter writer;
  writer.text(name_.job);
  writer.value(name_.rank);
  writer.value(round_);
  writer.bytes(pack_cards(own));
  return writer.packed();
}

Peer Job::learn(base::Bytes introduction) {
  base::FieldReader reader{introduction};
  const ProcessName name{reader.text(), reader.value<std::uint32_t>()};
  const auto round = reader.value<int>();
  Peer peer = peer_named(name);
  if (is_of_own_job(peer)) {
    return peer;
  }
  // A process that has started a new engine is a new peer, since the old connections lead nowhere.
  if (const int earlier = strangers_[index_of(peer) - size_].round;
      earlier != 0 && earlier != round) {
    peer = add_stranger(name);
  }
  strangers_[index_of(peer) - size_].round = round;
  cards_[peer] = unpack_cards(reader.bytes());
  return peer;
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
      neighbors.push_back(Peer{rank});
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
  if (round_ == 0 || !client_ || !is_of_own_job(peer)) {
    base::fail(MPI_ERR_INTERN, "no cards were exchanged with rank {} of {}", name.rank, name.job);
  }
  return cards_[peer] = unpack_cards(client_->fetch(name, key_of_round(round_)));
}

std::string Job::text_card_of(Peer peer, std::string_view key) {
  return base::text_of(cards_of(peer).at(std::string{key}));
}

}  // namespace weft::boot
