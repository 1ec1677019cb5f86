# {fmt} is compiled into text.cpp, so that users do not need its library at run time.
fmt_headers = dependency('fmt').partial_dependency(includes: true)

base_needs = [abi_dep, fmt_headers, dependency('threads'),
              cpp.find_library('dl', required: false)]
base_dep = declare_dependency(
  link_with: static_library(
    'base',
    files('block_pool.cpp', 'descriptor.cpp', 'descriptor_server.cpp', 'engine_lock.cpp',
          'error.cpp', 'local_socket.cpp', 'log.cpp', 'scheduler.cpp', 'settings.cpp',
          'settings_table.cpp', 'shared_segment.cpp', 'task_group.cpp', 'text.cpp', 'thread.cpp',
          'process_settings.cpp', 'rank_list.cpp', 'slow_path.cpp'),
    files('conversation.cpp', 'fields.cpp', 'pmix_plugins.cpp',
          'programs.cpp', 'spawn_request.cpp', 'tuning_file.cpp'),
    include_directories: source_root,
    dependencies: base_needs),
  include_directories: source_root,
  dependencies: base_needs)
