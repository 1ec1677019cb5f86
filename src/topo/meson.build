hwloc_dep = dependency('hwloc', version: '>=2.5', include_type: 'system')

topo_needs = [base_dep, hwloc_dep]
topo_dep = declare_dependency(
  link_with: static_library('topo', files('devices.cpp', 'machine.cpp', 'ring.cpp'),
                            dependencies: topo_needs),
  dependencies: topo_needs)
