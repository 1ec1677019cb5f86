#include "hang/lookout.hpp"

#include <chrono>
#include <limits>
#include <utility>

#include "base/excuse.hpp"
#include "base/text.hpp"

namespace weft::hang {
namespace {

constexpr std::size_t most_operations_shown = 6;

Traits excuses() {
  using base::Excuse;
  return (Excuse::is_held(Excuse::file_work) ? file_work : Traits{}) |
         (Excuse::is_held(Excuse::other_job) ? other_job : Traits{}) |
         (Excuse::is_held(Excuse::generalized_request) ? generalized_request : Traits{});
}

}  // namespace

void Lookout::look(bool is_new_spell, bool is_blocked) noexcept {
  if (is_new_spell) {
    spells_ = spells_ % std::numeric_limits<std::uint32_t>::max() + 1;
  }
  if (Pulse* pulse = pulse_) {
    pulse->spell = {spells_, traits(is_blocked)};
    ++pulse->beats;
  }
}

void Lookout::answer(bool is_blocked, bool has_been_idle_long) noexcept {
  const Traits present = traits(is_blocked);
  // A wait that has only just been asked is about to add itself.
  const bool can_tell =
      is_blocked ? !waits_.empty() : has_been_idle_long || (present & finalizing) != 0;
  try {
    if (can_tell) {
      testify(present);
    }
  } catch (const std::exception&) {
    // The wait must go on. The next round tries again, until the watch gives up.
  }
}

Traits Lookout::traits(bool is_blocked) const {
  Traits traits = lasting_traits_ | excuses();
  if (scheduler_.awaits_outside_work()) {
    traits |= outside_work;
  }
  // The last user of the engine has no other threads in it, and waits in PMIx's loop.
  if ((traits & finalizing) != 0) {
    return traits & ~threads;
  }
  return is_blocked ? traits : traits | polling;
}

std::unique_ptr<Testimony> Lookout::question(base::Nanoseconds patience) {
  auto testimony = std::make_unique<Testimony>();
  Account& account = testimony->account;
  std::unique_lock lock{mutex_};
  wanted_ = testimony.get();
  testified_.wait_for(lock, std::chrono::nanoseconds{patience}, [&] { return account.is_stuck; });
  wanted_ = nullptr;
  if (!account.is_stuck) {
    account.doing = {base::format("not waiting in MPI; its latest call is {}", call())};
  }
  ledger_.copy_into(account);
  return testimony;
}

void Lookout::testify(Traits traits) {
  const std::scoped_lock lock{mutex_};
  Testimony* testimony = wanted_;
  if (testimony == nullptr) {
    return;
  }
  Account& account = testimony->account;
  account.collectives = {};
  std::string doing;
  for (const Wait* wait = waits_.first(); wait != nullptr; wait = waits_.after(*wait)) {
    doing += (doing.empty() ? "" : "; also ") + describe(*wait, account);
  }
  if (doing.empty()) {
    doing = (traits & finalizing) != 0 ? call() : base::format("calling {} over and over", call());
  }
  account.doing = {doing};
  account.traits = traits;
  account.is_stuck = true;
  testimony->stack = Stack::of_this_thread();
  wanted_ = nullptr;
  testified_.notify_one();
}

std::string Lookout::describe(const Wait& wait, Account& account) const {
  std::string text = wait.call;
  const std::vector<Awaited> operations = wait.describe();
  for (std::size_t index = 0; index < operations.size(); ++index) {
    if (index == most_operations_shown) {
      return base::format("{}; and {} more", text, operations.size() - index);
    }
    auto [what, collective] = operations[index];
    if (collective.number != 0) {
      const std::string title = ledger_.title_of(collective);
      account.collectives.add({collective.communicator, collective.number, collective.blocking,
                               std::string_view{collective.call}, std::string_view{title}});
      what = collective.blocking ? title : base::format("{}, {}", collective.call, title);
    }
    if (!what.empty()) {
      text += (index == 0 ? ": " : "; ") + what;
    }
  }
  return text;
}

}  // namespace weft::hang
