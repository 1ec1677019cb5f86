test('mpi_objects',
     executable('mpi_objects_test',
                files('attributes_test.cpp', 'group_test.cpp', 'info_test.cpp', 'topology_test.cpp'),
                files('spawning_test.cpp'),
                dependencies: [mpi_objects_dep, unit_test_dep], override_options: test_options),
     suite: 'unit')
