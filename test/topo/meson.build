test('topo',
     executable('topo_test', 'machine_test.cpp', dependencies: [topo_dep, unit_test_dep],
                override_options: test_options),
     suite: 'unit')
