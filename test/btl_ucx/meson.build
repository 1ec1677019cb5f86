if ucx.found()
  test('btl_ucx',
       executable('btl_ucx_test', files('ucx_transport_test.cpp'),
                  dependencies: [btl_ucx_dep, transport_contract_dep],
                  override_options: test_options),
       suite: 'unit', timeout: 120)
endif
