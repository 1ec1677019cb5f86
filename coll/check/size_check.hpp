// Ends the job, with the cause, if ranks wait for each other because their counts differ.
//
// Each rank selects an algorithm by its own count, and comparing counts first would cost every call
// a round. So a rank only notes its latest calls. If a call stalls, the rank sends that call's size
// to the ranks that it may be waiting for, and each of them compares the size with its own note.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "btl/packet.hpp"
#include "pml/envelope.hpp"
#include "pml/pml.hpp"

namespace weft::pml {
class Progress;
}

namespace weft::coll {

class Call;
enum class Collective;
struct Args;
struct Rule;
class Team;

class SizeCheck : base::Immovable {
  struct Note;

 public:
  // Spans a collective. It does nothing for a call that is not the program's own.
  class Scope : base::Immovable {
   public:
    Scope(Call& call, const Args& args);
    ~Scope();

    // Before each algorithm that is tried.
    void note_attempt(const Rule& row);

    // For an alltoall that runs no algorithm, because its sends and receives differ in size.
    void note_uneven_blocks();

   private:
    Note* own_note() const;

    SizeCheck* check_ = nullptr;
    std::uint64_t number_ = 0;
  };

  // Without this, calls are noted but never compared.
  void start(btl::Dispatcher& dispatcher, pml::Progress& progress, pml::Router router);

 private:
  // How an algorithm treats a peer with another size.
  enum class Sizes : std::uint8_t { must_match, may_be_short, compared_on_board, uneven };

  // One rank's part in a call.
  struct Header {
    static constexpr auto kind = btl::PacketKind::collective_size;
    pml::Tag tag;
    std::size_t bytes;
    pml::ContextId context_id;  // The receiver's.
    pml::Rank rank;
    Collective collective;
    std::uint8_t attempts;
    std::uint8_t row;  // An index into the collective's rules.
    Sizes sizes;
    bool is_root;
  };

  struct Note {
    Header part;
    const char* call_name;  // Null in a note that has never been used.
    const Team* team;       // Null once the call has ended.
    const Rule* row;
    pml::Rank root;
    int checks_since_start;
  };

  static bool is_tolerated(const Header& stalled, const Header& other);
  static Header header_for(const Note& note);
  void check();
  void report_stall(const Note& note) const;
  bool compare(const Header& stalled) const;

  pml::Router router_;
  std::array<Note, 128> notes_{};  // A ring.
  std::uint64_t calls_ = 0;
  std::deque<Header> early_;  // Of calls that this rank has yet to reach.
  base::Nanoseconds next_check_ = 0;
};

}  // namespace weft::coll
