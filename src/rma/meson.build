rma_sources = files('accesses.cpp', 'backlog.cpp', 'control.cpp', 'creation.cpp', 'epoch_lock.cpp',
                    'epochs.cpp', 'exposure.cpp', 'hints.cpp', 'message_path.cpp', 'neighbour.cpp',
                    'network_atomics.cpp', 'paths.cpp', 'porter.cpp', 'server.cpp', 'update.cpp',
                    'window.cpp', 'wire.cpp')

rma_dep = declare_dependency(
  link_with: static_library('rma', rma_sources, dependencies: runtime_dep),
  dependencies: runtime_dep)
