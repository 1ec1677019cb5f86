// A process's name in PMIx's terms.
#pragma once

#include <pmix.h>

#include <string>

namespace weft::boot {

inline pmix_proc_t pmix_process(const std::string& job, pmix_rank_t rank) {
  pmix_proc_t result{};
  job.copy(result.nspace, PMIX_MAX_NSLEN);
  result.rank = rank;
  return result;
}

}  // namespace weft::boot
