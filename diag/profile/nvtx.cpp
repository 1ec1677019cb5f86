#include "diag/profile/nvtx.hpp"

#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdlib>

namespace weft::profile {
namespace {

std::atomic<bool> ranges_are_wanted{false};

// The first use loads the tool.
nvtxDomainHandle_t own_domain() {
  static nvtxDomainHandle_t domain = nvtxDomainCreateA("Weft");
  return domain;
}

}  // namespace

// This variable is the only way in which a tool attaches to a shared library's copy of NVTX.
bool NvtxRanges::tool_is_attached() {
  const char* tool = std::getenv("NVTX_INJECTION64_PATH");
  return tool != nullptr && *tool != '\0';
}

NvtxRanges::NvtxRanges() {
  ranges_are_wanted = true;
}

NvtxRanges::~NvtxRanges() {
  ranges_are_wanted = false;
}

bool NvtxRanges::push(Call call) {
  if (!ranges_are_wanted) {
    return false;
  }
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name_of(call);
  nvtxDomainRangePushEx(own_domain(), &attributes);
  return true;
}

void NvtxRanges::pop() {
  nvtxDomainRangePop(own_domain());
}

}  // namespace weft::profile
