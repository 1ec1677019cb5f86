// An NVTX tool that prints the ranges which it is given. NVTX_INJECTION64_PATH attaches it.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>

static nvtxDomainHandle_t create_domain(const char* name) {
  static char kept[64];
  snprintf(kept, sizeof kept, "%s", name);
  return (nvtxDomainHandle_t)kept;
}

static int push_range(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* range) {
  printf("push %s %s\n", (const char*)domain, range->message.ascii);
  return 0;
}

static int pop_range(nvtxDomainHandle_t domain) {
  printf("pop %s\n", (const char*)domain);
  return 0;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const NvtxExportTableCallbacks* callbacks = get_table(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable functions = NULL;
  unsigned size = 0;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &functions, &size)) {
    return 0;
  }
  *functions[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
  *functions[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push_range;
  *functions[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop_range;
  return 1;
}
