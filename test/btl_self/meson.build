test('btl_self',
     executable('btl_self_test', files('self_transport_test.cpp'),
                dependencies: [btl_self_dep, transport_contract_dep],
                override_options: test_options),
     suite: 'unit', timeout: 120)
