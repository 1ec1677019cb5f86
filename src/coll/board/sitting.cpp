#include "coll/board/sitting.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::coll {

void Sitting::refuse(const Post& post, Rank rank) {
  if (post.failed) {
    call_.record(
        {MPI_ERR_OTHER, base::format("the collective failed on rank {}, or before it", rank)});
    return;
  }
  call_.record({post.job_bytes > job_.bytes ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
                base::format("rank {} gave {} bytes where this rank expects {}; counts and "
                             "datatypes must match on all ranks",
                             rank, post.job_bytes, job_.bytes)});
}

}  // namespace weft::coll
