cuda_release = ''
if nvcc.found()
  cuda_release = run_command(nvcc, '--version', check: true).stdout().split('release ')[1].split(',')[0]
endif
configure_file(input: 'build_facts.hpp.in', output: 'build_facts.hpp', configuration: {
  'version': meson.project_version(),
  'type': get_option('buildtype'),
  'compiler': cpp.get_id() + ' ' + cpp.version(),
  'cuda': cuda_release,
  'ucx': ucx.found() ? ucx.version() : '',
  'pmix': pmix_dep.version(),
  'hwloc': hwloc_dep.version(),
})

# It has an engine of its own, and not the library's, so that it can ask what MPI has no call for.
# None of its own code is worth the time that optimising would take.
info_options = ['optimization=0', 'b_lto=false']
doctor_dep = declare_dependency(
  link_with: static_library(
    'doctor',
    files('nvml_gpus.cpp', 'checks.cpp', 'cuda.cpp', 'findings.cpp', 'gpu_checks.cpp',
          'health_checks.cpp', 'host_checks.cpp', 'kernel_log.cpp', 'network_checks.cpp',
          'pairs.cpp', 'pci_checks.cpp'),
    dependencies: mpi_objects_dep, override_options: info_options),
  dependencies: mpi_objects_dep)

weft_info = executable(
  'weft-info', files('description.cpp', 'diagnosis.cpp', 'main.cpp', 'text_output.cpp', 'path_probe.cpp'),
  dependencies: [doctor_dep, dependency('CLI11'), dependency('nlohmann_json')],
  override_options: info_options, install: true)
