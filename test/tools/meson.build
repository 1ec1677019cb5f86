tools_pytest = find_program('pytest', 'pytest-3', required: false)
tools_environment = environment({
  'BUILD_FOLDER': meson.project_build_root(),
  'INSTALL_PREFIX': get_option('prefix'),
  'PROJECT_VERSION': meson.project_version(),
  'HAS_FORTRAN': has_fortran ? '1' : '',
  'PYTHONDONTWRITEBYTECODE': '1',
})
if nvcc.found()
  tools_environment.set('NVCC', nvcc.full_path())
endif

# Every target that `meson install` copies, since the tests use an installation.
installed_targets = [mpi_h, libmpi_abi, mpirun, weft_bench, weft_info, man_pages]
if has_fortran
  installed_targets += libmpi_fortran
endif

tools_tests = {
  'bench': ['tools'],
  'build_systems': ['tools'],
  'compare': ['tools'],
  'compare_build': ['tools', 'slow'],
  'installation': ['tools'],
  'manual': ['tools'],
  'scripts': ['tools'],
  'tidy': ['tools'],
  'tune': ['tools'],
  'wrappers': ['tools'],
}
foreach name, suites : tools_tests
  if tools_pytest.found()
    test(name, tools_pytest, args: ['-q', files(name + '_test.py')], env: tools_environment,
         depends: installed_targets, suite: suites, timeout: 600, priority: 1)
  else
    test(name, skip, args: 'pytest', suite: suites)
  endif
endforeach
