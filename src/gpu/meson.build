gpu_needs = [base_dep, cpp.find_library('dl', required: false)]
gpu_dep = declare_dependency(
  link_with: static_library(
    'gpu',
    files('allocation.cpp', 'block_cache.cpp', 'context.cpp', 'driver_thread.cpp', 'driver.cpp',
          'context_registry.cpp', 'pending_stream_wait.cpp', 'split_copy.cpp', 'stream.cpp', 'sync_memops.cpp'),
    dependencies: gpu_needs),
  dependencies: gpu_needs)
