launcher_needs = [base_dep, topo_dep, pmix_dep, cpp.find_library('util')]
launcher_dep = declare_dependency(
  link_with: static_library(
    'launcher',
    files('input_relay.cpp', 'leftovers.cpp'),
    files('binding.cpp', 'pipe.cpp', 'console.cpp', 'environment.cpp', 'reaper.cpp',
          'delegate.cpp', 'hosts.cpp', 'options.cpp', 'output.cpp', 'placement.cpp',
          'pmix_library.cpp', 'pmix_server.cpp', 'policy.cpp', 'process.cpp', 'prterun.cpp',
          'rank_setup.cpp', 'exit_policy.cpp', 'node_affinity.cpp', 'supervisor.cpp', 'launch_spec.cpp',
          'usage.cpp'),
    files('plan.cpp', 'spawn_server.cpp'),
    dependencies: launcher_needs),
  dependencies: launcher_needs)

mpirun = executable('mpirun', 'main.cpp',
                    cpp_args: '-DWEFT_VERSION="@0@"'.format(meson.project_version()),
                    dependencies: launcher_dep, install: true)
install_symlink('mpiexec', pointing_to: 'mpirun', install_dir: get_option('bindir'))
