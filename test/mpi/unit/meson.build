test('mpi_objects',
     executable('mpi_objects_test',
                files('attributes_test.cpp', 'group_test.cpp', 'info_test.cpp', 'topology_test.cpp'),
                files('spawning_test.cpp'),
                dependencies: [mpi_objects_dep, unit_test_dep], override_options: test_options),
     suite: 'unit')

test('rma_and_io',
     executable('rma_and_io_test',
                files('assist_slot_test.cpp', 'epoch_lock_test.cpp', 'message_path_test.cpp',
                      'pending_operations_test.cpp'),
                files('counter_pool_test.cpp', 'file_domains_test.cpp', 'shared_pointer_test.cpp',
                      'view_test.cpp'),
                dependencies: [rma_dep, io_dep, cluster_dep, unit_test_dep],
                override_options: test_options),
     suite: 'unit')
