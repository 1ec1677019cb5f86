runtime_sources = files(
  'attributes.cpp',
  'balanced_extents.cpp',
  'cartesian.cpp',
  'communicator.cpp',
  'constructors.cpp',
  'engine.cpp',
  'environment_info.cpp',
  'error_classes.cpp',
  'error_codes.cpp',
  'error_handler.cpp',
  'group.cpp',
  'hardware_split.cpp',
  'hints.cpp',
  'info.cpp',
  'intercommunicators.cpp',
  'meeting.cpp',
  'process.cpp',
  'request.cpp',
  'roster.cpp',
  'session.cpp',
  'topology.cpp',
  'topology_constructors.cpp',
  'transports.cpp',
)

runtime_needs = [boot_dep, topo_dep, btl_self_dep, btl_shm_dep, btl_cuda_ipc_dep, btl_ucx_dep,
                 coll_dep]
runtime_dep = declare_dependency(
  link_with: static_library('runtime', runtime_sources, dependencies: runtime_needs),
  dependencies: runtime_needs)
