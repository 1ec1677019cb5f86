# {fmt} is compiled into text.cpp, so that users do not need its library at run time.
fmt_headers = dependency('fmt').partial_dependency(includes: true)

base_needs = [abi_dep, fmt_headers, dependency('threads'),
              cpp.find_library('dl', required: false)]
base_dep = declare_dependency(
  link_with: static_library(
    'base',
    files('block_pool.cpp', 'message_socket.cpp', 'descriptor.cpp', 'descriptor_server.cpp',
          'engine_lock.cpp', 'error.cpp', 'serializer.cpp', 'local_socket.cpp', 'log.cpp',
          'plain_text.cpp', 'pmix_plugins.cpp', 'process_settings.cpp', 'programs.cpp',
          'rank_list.cpp', 'scheduler.cpp', 'settings.cpp', 'settings_table.cpp',
          'shared_segment.cpp', 'slow_path.cpp', 'spawn_request.cpp', 'task_group.cpp', 'text.cpp',
          'thread.cpp', 'tuning_file.cpp'),
    include_directories: source_root,
    dependencies: base_needs),
  include_directories: source_root,
  dependencies: base_needs)
