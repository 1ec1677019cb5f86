if ucx.found()
  test('btl_ucx',
       executable('btl_ucx_test', files('ucx_transport_test.cpp'),
                  dependencies: [btl_ucx_dep, transport_contract_dep,
                                 ucx.partial_dependency(includes: true, compile_args: true)],
                  override_options: test_options),
       suite: 'unit', timeout: 120)
  test('btl_ucx_signals', mpirun,
       args: ['-n', '2', executable('signals', 'signals.cpp', dependencies: mpi_dep,
                                    override_options: test_options)],
       env: ['WEFT_BTL=ucx', 'UCX_TLS=self,sm,tcp', 'UCX_NET_DEVICES=lo'],
       suite: 'mpi', timeout: 120)
else
  test('btl_ucx', skip, args: 'UCX', suite: 'unit')
endif
