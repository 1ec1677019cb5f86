# The tests that every transport must pass. A program that uses them defines test::variants().
contract_needs = [btl_dep, memory_dep, memory_peer_table_dep, unit_test_dep]
transport_contract_dep = declare_dependency(
  link_whole: static_library('transport_contract', files('contract_test.cpp', 'rig.cpp'),
                             pic: false, dependencies: contract_needs,
                             override_options: test_options),
  dependencies: contract_needs)
