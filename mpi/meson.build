mpi_object_sources = files(
  'comm/address_exchange.cpp', 'comm/communicator.cpp', 'comm/constructors.cpp', 'comm/group.cpp',
  'comm/hardware_split.cpp', 'comm/hints.cpp', 'comm/intercommunicators.cpp',
  'comm/leader_exchange.cpp', 'comm/session.cpp',
  'dpm/connect.cpp', 'dpm/spawning.cpp',
  'init/process.cpp', 'init/profiler.cpp',
  'object/attributes.cpp', 'object/environment_info.cpp', 'object/error_classes.cpp',
  'object/error_codes.cpp', 'object/error_handler.cpp', 'object/info.cpp',
  'p2p/freed_requests.cpp', 'p2p/generalized_request.cpp', 'p2p/partitioned.cpp',
  'p2p/point_to_point.cpp', 'p2p/request.cpp', 'p2p/send_buffer.cpp', 'p2p/wait_description.cpp',
  'topology/cartesian.cpp', 'topology/dims_create.cpp', 'topology/topology.cpp',
  'topology/topology_constructors.cpp',
)

mpi_objects_dep = declare_dependency(
  link_with: static_library('mpi_objects', mpi_object_sources, dependencies: runtime_dep,
                            cpp_args: '-DWEFT_VERSION="@0@"'.format(meson.project_version())),
  dependencies: runtime_dep)

subdir('rma')
subdir('io')
subdir('stream')
