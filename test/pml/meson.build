test('pml', with_gpu,
     args: executable('pml_test',
                      files('checksum_test.cpp', 'match_queues_test.cpp', 'progress_test.cpp',
                            'protocol_test.cpp', 'progress_hooks_test.cpp'),
                      dependencies: [cluster_dep, device_test_dep], override_options: test_options),
     suite: ['unit', 'device'], timeout: 120)
