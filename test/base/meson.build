test('base',
     executable('base_test',
                files('settings_test.cpp', 'shared_segment_test.cpp', 'task_test.cpp',
                      'backoff_test.cpp',
                      'work_queue_test.cpp',
                      'tuning_file_test.cpp'),
                dependencies: [base_dep, unit_test_dep], override_options: test_options),
     suite: 'unit')

settings_page = executable('settings_page', files('settings_page.cpp'), dependencies: base_dep,
                           override_options: test_options)
settings_md = meson.project_source_root() / 'docs/settings.md'
run_target('settings-page', command: [settings_page, 'write', settings_md])
test('settings_page', settings_page, args: ['check', settings_md], suite: 'tools')
