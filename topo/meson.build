hwloc_dep = dependency('hwloc', version: '>=2.5', include_type: 'system')

topo_sources = files(
  'affinity.cpp', 'devices.cpp', 'discovery.cpp', 'machine.cpp', 'nvml.cpp', 'pci_files.cpp',
  'pci_tree.cpp', 'rdma.cpp', 'ring.cpp', 'system_files.cpp', 'visible_gpus.cpp',
)

topo_needs = [base_dep, hwloc_dep, cpp.find_library('dl', required: false)]
topo_dep = declare_dependency(
  link_with: static_library(
    'topo', topo_sources,
    dependencies: topo_needs),
  dependencies: topo_needs)
