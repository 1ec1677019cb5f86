test('btl_shm',
     executable('btl_shm_test', files('shm_transport_test.cpp'),
                dependencies: [btl_shm_dep, transport_contract_dep],
                override_options: test_options),
     suite: 'unit', timeout: 120)
