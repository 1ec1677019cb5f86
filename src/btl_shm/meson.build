btl_shm_dep = declare_dependency(
  link_with: static_library(
    'btl_shm',
    files('connection.cpp', 'receive_rings.cpp', 'cma.cpp', 'ring.cpp', 'shm_transport.cpp',
          'single_copy.cpp', 'cooperative_copy.cpp'),
    dependencies: btl_dep),
  dependencies: btl_dep)
