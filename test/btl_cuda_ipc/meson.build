test('btl_cuda_ipc',
     executable('btl_cuda_ipc_test', files('protocol_test.cpp'),
                dependencies: [btl_cuda_ipc_dep, unit_test_dep], override_options: test_options),
     suite: 'unit', timeout: 120)
