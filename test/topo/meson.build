# servers_dep gives topo/servers.hpp and the files that it reads.
servers_dep = declare_dependency(
  sources: custom_target(output: ['nvswitch.xml', 'pcie.xml', 'cube_mesh.xml'],
                         command: [python, files('servers.py'), '@OUTDIR@']),
  compile_args: '-DSERVERS_FOLDER=R"folder(@0@)folder"'.format(meson.current_build_dir()))

fake_nvml = shared_library('nvidia-ml', 'fake_nvml.cpp', soversion: '1', dependencies: topo_dep,
                           override_options: test_options)

test('topo',
     executable('topo_test', files('devices_test.cpp', 'machine_test.cpp', 'discovery_test.cpp'),
                cpp_args: '-DFAKE_NVML=R"file(@0@)file"'.format(fake_nvml.full_path()),
                dependencies: [topo_dep, servers_dep, unit_test_dep],
                link_depends: fake_nvml, override_options: test_options),
     suite: 'unit')
