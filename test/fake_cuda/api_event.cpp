// The driver API: events, which here stand only for all the work of a context.
#include "fake_cuda/driver.hpp"

using namespace weft::fake_cuda;

namespace {

Event& event_of(Driver& driver, CUevent handle) {
  const auto found = driver.events.find(handle);
  abort_unless(found != driver.events.end(),
               "an event was used after it, or its context, had ended");
  return found->second;
}

CUresult record_context_event(CUcontext context, CUevent handle) {
  const auto record = [&](Driver& driver) {
    Event& event = event_of(driver, handle);
    require(event.context == &driver.context(context), CUDA_ERROR_INVALID_HANDLE);
    event.context->require_healthy();
    driver.streams.record(event);
  };
  return call(record, "cuCtxRecordEvent");
}

}  // namespace

extern "C" {

CUresult cuEventCreate(CUevent* handle, unsigned /*flags*/) {
  return call([&](Driver& driver) {
    const Event event{&Driver::current()};
    *handle = new_handle<CUevent>();
    driver.events.emplace(*handle, event);
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return call([&](Driver& driver) {
    event_of(driver, handle);
    driver.events.erase(handle);
  });
}

CUresult cuEventQuery(CUevent handle) {
  return call([&](Driver& driver) {
    driver.streams.wait_while_synchronizing();
    driver.streams.check_unsafe_call();
    const Event& event = event_of(driver, handle);
    event.context->require_healthy();
    return driver.streams.has_happened(event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

decltype(&record_context_event) resolve_record_context_event() {
  return is_old_driver() ? nullptr : &record_context_event;
}

// cuda.h declares it only from CUDA 12.5 on.
[[gnu::visibility("default"), gnu::ifunc("resolve_record_context_event")]] CUresult
cuCtxRecordEvent(CUcontext context, CUevent handle);

}  // extern "C"
