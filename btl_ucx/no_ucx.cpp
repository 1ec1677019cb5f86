// What a build without UCX's headers has in place of the transport.
#include "btl_ucx/ucx_transport.hpp"

namespace weft::btl_ucx {

Installation inspect_installation(const base::Settings& /*settings*/) {
  base::fail(MPI_ERR_OTHER, "this Weft was built without UCX, and runs on one node only");
}

std::unique_ptr<btl::Transport> open_transport(const btl::Environment& /*environment*/) {
  base::fail(MPI_ERR_OTHER,
             "jobs on several nodes and WEFT_BTL=ucx need UCX, and this Weft was built without it; "
             "install UCX 1.13 or later with its headers, and then Weft again");
}

}  // namespace weft::btl_ucx
