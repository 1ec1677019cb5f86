gpu_sources = files(
  'allocation.cpp', 'block_cache.cpp', 'context.cpp', 'context_registry.cpp', 'driver_thread.cpp',
  'pending_stream_wait.cpp', 'stream.cpp', 'sync_memops.cpp',
  'cuda/driver.cpp',
)

gpu_dep = declare_dependency(
  link_with: static_library(
    'gpu', gpu_sources,
    dependencies: base_dep),
  dependencies: base_dep)
