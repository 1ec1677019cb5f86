// The driver API: capturing a stream in a graph, and launching that.
#include <utility>

#include "fake_cuda/driver.hpp"

using namespace weft::fake_cuda;

namespace {

template <class Table, class Handle>
auto& entry_for(Table& table, Handle handle) {
  const auto found = table.find(handle);
  abort_unless(found != table.end(), "a graph or a user object was used after its end");
  return found->second;
}

CUstreamCaptureStatus capture_status(Driver& driver, const Stream& stream) {
  require(!driver.streams.joins_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!stream.capture) {
    return CU_STREAM_CAPTURE_STATUS_NONE;
  }
  return stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

}  // namespace

extern "C" {

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call([&](Driver&) { std::swap(*mode, Streams::thread_capture_mode()); });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call([&](Driver& driver) {
    Stream& stream = driver.stream(handle);
    require(stream.order != Order::is_legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE);
    auto* const graph = new_handle<CUgraph>();
    stream.capture = {mode, std::this_thread::get_id(), graph, &driver.graphs[graph],
                      ++driver.captures_begun};
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call([&](Driver& driver) {
    const std::optional<Capture> capture = std::exchange(driver.stream(handle).capture, {});
    *graph = nullptr;
    if (!capture) {
      return CUDA_ERROR_ILLEGAL_STATE;
    }
    if (capture->invalidated) {
      driver.graphs.erase(capture->handle);
      return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    *graph = capture->handle;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call([&](Driver& driver) { *status = capture_status(driver, driver.stream(handle)); });
}

// Every driver has this version, though cuda.h declares it only up to CUDA 12.
[[gnu::visibility("default")]] CUresult cuStreamGetCaptureInfo_v2(CUstream handle,
                                                                  CUstreamCaptureStatus* status,
                                                                  cuuint64_t* id, CUgraph* graph,
                                                                  const CUgraphNode** dependencies,
                                                                  std::size_t* dependency_count) {
  return call([&](Driver& driver) {
    require(dependencies == nullptr && dependency_count == nullptr, CUDA_ERROR_NOT_SUPPORTED);
    const Stream& stream = driver.stream(handle);
    *status = capture_status(driver, stream);
    if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
      *graph = stream.capture->handle;
      *id = stream.capture->id;
    }
  });
}

CUresult cuUserObjectCreate(CUuserObject* object, void* pointer, CUhostFn destroy,
                            unsigned references, unsigned flags) {
  return call([&](Driver& driver) {
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    require(references == 1, CUDA_ERROR_NOT_SUPPORTED);
    *object = new_handle<CUuserObject>();
    driver.user_objects[*object] = std::make_shared<UserObject>(destroy, pointer);
  });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                 unsigned flags) {
  return call([&](Driver& driver) {
    require(count == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE, CUDA_ERROR_NOT_SUPPORTED);
    entry_for(driver.graphs, graph).user_objects.push_back(entry_for(driver.user_objects, object));
    driver.user_objects.erase(object);
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call([&](Driver& driver) { require(driver.graphs.erase(graph) != 0); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags) {
  return call([&](Driver& driver) {
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED);
    *executable = new_handle<CUgraphExec>();
    driver.executables[*executable] = std::make_shared<Graph>(entry_for(driver.graphs, graph));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call([&](Driver& driver) { require(driver.executables.erase(executable) != 0); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return call([&](Driver& driver) {
    const std::shared_ptr<const Graph> graph = entry_for(driver.executables, executable);
    Stream& stream = driver.stream(handle);
    for (const Work& node : graph->nodes) {
      driver.streams.enqueue(stream, {[graph, &node] { node.run(); }, node.is_released});
    }
  });
}

}  // extern "C"
