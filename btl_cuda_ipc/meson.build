btl_cuda_ipc_needs = [btl_dep, datatype_dep]
btl_cuda_ipc_dep = declare_dependency(
  link_with: static_library(
    'btl_cuda_ipc',
    files('arena_table.cpp', 'bounce_buffers.cpp', 'bounce_path.cpp', 'cuda_ipc_transport.cpp',
          'inbox_path.cpp', 'ipc_export_cache.cpp', 'ipc_handle.cpp', 'ipc_import_cache.cpp',
          'protocol.cpp', 'rendezvous_path.cpp'),
    dependencies: btl_cuda_ipc_needs),
  dependencies: btl_cuda_ipc_needs)
