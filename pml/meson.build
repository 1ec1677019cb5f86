pml_sources = files(
  'context.cpp', 'endpoint.cpp', 'pml.cpp',
  'match/keyed_queues.cpp', 'match/match_queues.cpp',
  'progress/progress.cpp', 'progress/progress_thread.cpp',
  'protocol/checksum.cpp', 'protocol/final_flush.cpp', 'protocol/receiver.cpp',
  'protocol/rendezvous_receive.cpp', 'protocol/rendezvous_send.cpp', 'protocol/sender.cpp',
)

pml_needs = [btl_dep, datatype_dep, hang_dep]
pml_dep = declare_dependency(
  link_with: static_library(
    'pml', pml_sources,
    dependencies: pml_needs),
  dependencies: pml_needs)
