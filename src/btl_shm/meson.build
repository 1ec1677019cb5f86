btl_shm_dep = declare_dependency(
  link_with: static_library(
    'btl_shm',
    files('connection.cpp', 'inbox.cpp', 'peer_memory.cpp', 'ring.cpp', 'shm_transport.cpp',
          'single_copy.cpp', 'transfer.cpp'),
    dependencies: btl_dep),
  dependencies: btl_dep)
