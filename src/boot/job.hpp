// This process's place in the job that a launcher started, or in a job of its own.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.hpp"
#include "boot/directory.hpp"
#include "boot/inheritance.hpp"

namespace weft::boot {

class Names;
class PmixClient;
class Spawner;

using Cards = std::map<std::string, base::Packed, std::less<>>;

// A process has one Job, which serves any number of rounds of publish, exchange_cards and barrier.
// Its destructor tells the launcher that this rank ended properly, so a rank that leaves without
// MPI_Finalize must leave it undestroyed. It is not thread-safe, except for abort.
class Job final : public Directory {
 public:
  // Connects to the launcher, or is rank 0 of 1 if there is none.
  // Throws if there is a launcher that it cannot talk to.
  Job();
  ~Job() override;

  Peer self() const override { return Peer{name_.rank}; }
  int job_size() const override { return size_; }
  ProcessName name_of(Peer peer) const override;
  Peer peer_named(const ProcessName& name) override;
  bool shares_memory_with(Peer peer) override;
  int node_of(Peer peer) override;
  void publish(std::string_view key, base::Bytes card) override;
  std::optional<std::vector<std::byte>> card_of(Peer peer, std::string_view key) override;

  // Collective. The cards published since the last exchange replace all earlier ones.
  void exchange_cards();

  // Processes of different jobs may have no launcher in common, and so carry each other's cards.
  // An introduction has this process's name and its cards, even those published since the exchange.
  base::Packed introduction();
  Peer learn(base::Bytes introduction);

  // Collective. Calls `while_waiting` over and over until every rank has arrived.
  void barrier(const std::function<void()>& while_waiting);

  // Prints "weft: <why>" unless it is empty, and ends every rank, with `code` as the job's exit
  // code.
  [[noreturn]] void abort(int code, std::string_view why);

  // These come from the launcher, and need no exchange.
  int app_number() const { return app_number_; }
  int universe_size() const { return universe_size_; }
  int ranks_on_node() const { return ranks_on_node_; }
  int rank_on_node() const { return rank_on_node_; }

  // The ranks that the launcher put on this node, this one among them.
  std::vector<std::uint32_t> neighbours() const;

  // The process that started this node's ranks, whatever wrappers lie between; none when alone.
  std::optional<pid_t> launcher_pid() const;

  // Another process's host is known after the first exchange.
  std::string host_name(Peer peer);

  // Whether this node's ranks, with those of the `guests` from other jobs that are on it, outnumber
  // the processors that they may use. Needs an exchange.
  bool oversubscribed(std::span<const Peer> guests = {});

  const Inheritance& inheritance() const { return inheritance_; }

  // The name that a job shares with all that descend from it.
  const std::string& family() const;

  Spawner& spawner() { return *spawner_; }

  // An empty scope is the family's.
  std::unique_ptr<Names> open_names(const std::string& scope) const;

 private:
  struct Stranger {
    ProcessName name;
    int round = 0;  // Of its cards; 0 until it is introduced.
  };

  void meet_launcher();
  PmixClient* foreign_launcher() const { return is_under_mpirun_ ? nullptr : client_.get(); }
  Peer add_stranger(const ProcessName& name);
  const Cards& cards_of(Peer peer);
  std::string text_card_of(Peer peer, std::string_view key);

  std::unique_ptr<PmixClient> client_;  // Null without a launcher.
  bool is_under_mpirun_ = false;
  Inheritance inheritance_;
  std::unique_ptr<Spawner> spawner_;
  ProcessName name_;
  int size_ = 1;
  int app_number_ = 0;
  int universe_size_ = 1;
  int ranks_on_node_ = 1;
  int rank_on_node_ = 0;

  int round_ = 0;
  Cards unsent_;
  std::map<Peer, Cards> cards_;  // Of the latest round, fetched on first use.

  std::vector<Stranger> strangers_;  // The peers of other jobs.
  std::map<ProcessName, Peer> strangers_by_name_;
  std::map<Peer, int> nodes_;
  std::map<std::string, int> node_numbers_;
};

}  // namespace weft::boot
