hwloc_dep = dependency('hwloc', version: '>=2.5', include_type: 'system')

topo_needs = [base_dep, hwloc_dep, cpp.find_library('dl', required: false)]
topo_dep = declare_dependency(
  link_with: static_library(
    'topo',
    files('devices.cpp', 'machine.cpp', 'affinity.cpp', 'nvml.cpp', 'node_once.cpp', 'pci_files.cpp',
          'pci_tree.cpp', 'rdma.cpp', 'ring.cpp', 'discovery.cpp', 'system_files.cpp',
          'visible_gpus.cpp'),
    dependencies: topo_needs),
  dependencies: topo_needs)
