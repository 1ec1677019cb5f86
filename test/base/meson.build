test('base',
     executable('base_test',
                files('settings_test.cpp', 'shared_segment_test.cpp', 'task_test.cpp',
                      'tuning_file_test.cpp'),
                cpp_args: '-DSETTINGS_MANUAL="@0@"'.format(
                  meson.project_source_root() / 'docs/settings.md'),
                dependencies: [base_dep, unit_test_dep], override_options: test_options),
     suite: 'unit')
