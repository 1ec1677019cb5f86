# Device traffic as its launcher sees it. The programs of this folder have rows in ../meson.build.
if nvcc.found() and launcher_pytest.found()
  test('device_signals', launcher_pytest, args: ['-q', files('device_signals_test.py')],
       env: launcher_variables + {
         'PYTHONPATH': meson.project_source_root() / 'test/launcher',
         'DEVICE_MIX': mpi_programs['device_mix'].full_path(),
         'WITH_GPU': with_gpu.full_path(),
       },
       depends: [mpirun, mpi_programs['device_mix']], suite: 'device', is_parallel: false,
       timeout: 300)
else
  test('device_signals', skip, args: 'nvcc and pytest', suite: 'device')
endif
