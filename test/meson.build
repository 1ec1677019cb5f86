# Suites: unit (one process), mpi (ranks under mpirun), device (ranks that use the real driver or
# the fake one), tools (commands driven from Python) and cluster (hosts made of network namespaces).
# "slow" marks what the quick subset omits.

# Catch2 3 is a library; Catch2 2 is a header, whose implementation support/catch.cpp compiles.
catch2 = dependency('catch2')
test_root = include_directories('.')
catch_dep = declare_dependency(
  link_with: static_library('catch', 'support/catch.cpp', dependencies: catch2,
                            override_options: ['optimization=0', 'b_lto=false']),
  include_directories: test_root,
  dependencies: catch2)
unit_test_dep = declare_dependency(
  link_with: static_library('unit_main', 'support/unit_main.cpp', dependencies: catch_dep),
  dependencies: catch_dep)

# Optimising the assertions would take longer than running them.
test_options = ['optimization=0', 'b_lto=false']

# A developer's tuning file has no say, even in tests that clear the WEFT_ variables.
add_test_setup('untuned', is_default: true,
               env: {'WEFT_TUNING_FILE': 'none', 'XDG_CONFIG_HOME': meson.current_build_dir()})

subdir('fake_cuda')
subdir('support')
subdir('support/cluster')

subdir('abi')
subdir('base')
subdir('gpu')
subdir('topo')
subdir('boot')
subdir('datatype')
subdir('btl')
subdir('btl_self')
subdir('btl_shm')
subdir('btl_ucx')
subdir('pml')
subdir('coll')
subdir('runtime')
subdir('mpi')
subdir('mpi4py')
subdir('launcher')
subdir('profile')
subdir('hang')
subdir('tools')
subdir('info')
subdir('cluster')
subdir('processes')
