// The errors that NVIDIA's driver has written to the kernel's log.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::info {

// Reading takes nothing out of the log. Nothing, with errno set, if it cannot be opened.
std::optional<std::string> read_kernel_log(const std::string& root);

struct Xid {
  std::string device;  // "0000:3b:00"
  unsigned code = 0;

  // Whether it follows from a bug or an abort in a program, and leaves the GPU sound.
  bool is_programs_fault() const;

  bool operator==(const Xid&) const = default;
};

// From lines that read like "NVRM: Xid (PCI:0000:3b:00): 79, pid=...".
std::vector<Xid> xids_in(std::string_view log);

}  // namespace weft::info
