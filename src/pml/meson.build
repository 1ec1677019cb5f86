pml_needs = [btl_dep, datatype_dep, hang_dep]
pml_dep = declare_dependency(
  link_with: static_library(
    'pml',
    files('endpoint.cpp', 'checksum.cpp', 'context.cpp', 'final_flush.cpp', 'progress_thread.cpp',
          'rendezvous_receive.cpp', 'keyed_queues.cpp', 'match_queues.cpp', 'pml.cpp', 'rendezvous_send.cpp',
          'progress.cpp', 'receiver.cpp', 'sender.cpp'),
    dependencies: pml_needs),
  dependencies: pml_needs)
