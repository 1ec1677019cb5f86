datatype_test = executable(
  'datatype_test',
  files('copy_test.cpp', 'random_type.cpp', 'reducer_test.cpp', 'reference.cpp', 'fixture.cpp',
        'type_test.cpp'),
  cpp_args: arithmetic_arguments,
  dependencies: [datatype_dep, device_test_dep],
  override_options: test_options)

test('datatype', with_gpu, args: [datatype_test], env: {'FAKE_CUDA_DEVICES': '3'},
     suite: 'device', timeout: 240)
if nvcc.found()
  # Where there is a GPU, the run above does not select these cases.
  test('datatype-fake-driver', with_gpu, args: ['--fake', datatype_test, '[fake_driver]'],
       suite: 'device', timeout: 240)
endif
