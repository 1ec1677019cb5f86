test('runtime',
     executable('runtime_test',
                files('attributes_test.cpp', 'group_test.cpp', 'info_test.cpp', 'topology_test.cpp'),
                files('spawning_test.cpp'),
                dependencies: [runtime_dep, unit_test_dep], override_options: test_options),
     suite: 'unit')
