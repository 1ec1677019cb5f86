#include "fake_cuda/kernels.hpp"

#include <array>

#include "mpi/stream/ferry_kernel.hpp"
#include "mpi/stream/handover_kernel.hpp"
#include "support/slow_kernel.hpp"

namespace weft::fake_cuda {
namespace {

using datatype::body_named;

constexpr std::array bodies{
    body_named<stream::FerryRuns, stream::ferry_runs_body>("weft_ferry_runs"),
    body_named<stream::FerryLayout, stream::ferry_layout_body>("weft_ferry_layout"),
    body_named<stream::Handovers, stream::hand_over_body>("weft_hand_over"),
    body_named<stream::Fold, stream::fold_body>("weft_fold"),
    body_named<test::SlowAdd, test::slow_add_body>("slow_add"),
};

}  // namespace

std::optional<Kernel> find_kernel(std::string_view name) {
  if (name == "weft_worker") {
    return Kernel{nullptr, std::make_shared<std::array<gpu::DeviceRing, gpu::queue_kinds>>()};
  }
  for (const datatype::KernelBody& body : bodies) {
    if (body.name == name) {
      return Kernel{&body, nullptr};
    }
  }
  return std::nullopt;
}

}  // namespace weft::fake_cuda
