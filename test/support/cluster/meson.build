# memory_peer_table_dep  a PeerTable for ranks in one process
# cluster_dep           support/cluster.hpp: many ranks in one process, over an in-memory network

memory_peer_table_dep = declare_dependency(
  link_with: static_library('memory_peer_table', files('memory_peer_table.cpp'),
                            include_directories: test_root, dependencies: base_dep),
  include_directories: test_root,
  dependencies: base_dep)

cluster_needs = [memory_peer_table_dep, datatype_dep, pml_dep]
cluster_dep = declare_dependency(
  link_with: static_library('cluster', files('../cluster.cpp', 'memory_transport.cpp'),
                            dependencies: cluster_needs),
  dependencies: cluster_needs)
