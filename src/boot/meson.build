pmix_dep = dependency('pmix', version: '>=4.2', include_type: 'system')

boot_needs = [base_dep, pmix_dep]
boot_dep = declare_dependency(
  link_with: static_library('boot', files('job.cpp', 'pmix_client.cpp', 'surroundings.cpp'),
                            dependencies: boot_needs),
  dependencies: boot_needs)
