runtime_sources = files(
  'attributes.cpp',
  'balanced_extents.cpp',
  'cartesian.cpp',
  'communicator.cpp',
  'constructors.cpp',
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
)

runtime_needs = [base_dep, boot_dep, topo_dep]
foreach name : ['gpu', 'datatype', 'btl_self', 'btl_shm', 'btl_cuda_ipc', 'btl_ucx', 'pml', 'coll']
  runtime_needs += get_variable(name + '_dep', [])
endforeach
runtime_dep = declare_dependency(
  link_with: static_library('runtime', runtime_sources, dependencies: runtime_needs),
  dependencies: runtime_needs)
