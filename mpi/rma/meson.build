rma_sources = files(
  'accesses.cpp', 'accumulate.cpp', 'assist_handler.cpp', 'cma_path.cpp', 'control.cpp',
  'creation.cpp', 'epoch_lock.cpp', 'epochs.cpp', 'hints.cpp', 'local_regions.cpp',
  'message_path.cpp', 'network_atomics.cpp', 'paths.cpp', 'pending_operations.cpp',
  'target_handler.cpp', 'window.cpp', 'wire.cpp',
)

rma_dep = declare_dependency(
  link_with: static_library('rma', rma_sources, dependencies: mpi_objects_dep),
  dependencies: mpi_objects_dep)
