btl_cuda_ipc_needs = [btl_dep, datatype_dep]
btl_cuda_ipc_dep = declare_dependency(
  link_with: static_library(
    'btl_cuda_ipc',
    files('copy_batcher.cpp', 'cuda_ipc_transport.cpp', 'ipc_export_cache.cpp', 'ipc_import_cache.cpp',
          'mapped_path.cpp', 'staged_path.cpp', 'staging_area.cpp'),
    dependencies: btl_cuda_ipc_needs),
  dependencies: btl_cuda_ipc_needs)
