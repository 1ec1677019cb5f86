rma_sources = files('accesses.cpp', 'pending_operations.cpp', 'control.cpp', 'creation.cpp', 'epoch_lock.cpp',
                    'epochs.cpp', 'local_regions.cpp', 'hints.cpp', 'message_path.cpp', 'cma_path.cpp',
                    'network_atomics.cpp', 'paths.cpp', 'assist_handler.cpp', 'target_handler.cpp', 'accumulate.cpp',
                    'window.cpp', 'wire.cpp')

rma_dep = declare_dependency(
  link_with: static_library('rma', rma_sources, dependencies: runtime_dep),
  dependencies: runtime_dep)
