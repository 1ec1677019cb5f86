pml_needs = [btl_dep, datatype_dep, hang_dep]
pml_dep = declare_dependency(
  link_with: static_library(
    'pml',
    files('channel.cpp', 'checksum.cpp', 'context.cpp', 'final_flush.cpp', 'helper_thread.cpp',
          'incoming.cpp', 'keyed_queues.cpp', 'mailbox.cpp', 'messenger.cpp', 'outgoing.cpp',
          'progress.cpp', 'receiver.cpp', 'sender.cpp'),
    dependencies: pml_needs),
  dependencies: pml_needs)
