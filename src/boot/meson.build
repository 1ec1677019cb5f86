pmix_dep = dependency('pmix', version: '>=4.2', include_type: 'system')

boot_sources = files('abort.cpp', 'fence.cpp', 'parent_info.cpp', 'job.cpp', 'leak_checker.cpp',
                     'names.cpp', 'singleton_launcher.cpp', 'pmix_client.cpp', 'pmix_processes.cpp',
                     'port.cpp', 'port_name.cpp', 'spawner.cpp', 'process_environment.cpp', 'tcp.cpp',
                     'job_monitor.cpp')

# Only the way from one to the other counts, so an installation can be moved.
boot_folders = ['-DWEFT_BINDIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
                '-DWEFT_LIBDIR="@0@"'.format(get_option('prefix') / get_option('libdir'))]

boot_needs = [base_dep, pmix_dep, cpp.find_library('dl', required: false)]
boot_dep = declare_dependency(
  link_with: static_library('boot', boot_sources, cpp_args: boot_folders, dependencies: boot_needs),
  dependencies: boot_needs)
