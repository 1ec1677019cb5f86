test('base',
     executable('base_test',
                files('settings_test.cpp', 'shared_segment_test.cpp', 'task_test.cpp'),
                dependencies: [base_dep, unit_test_dep], override_options: test_options),
     suite: 'unit')
