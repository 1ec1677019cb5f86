runtime_sources = files(
  'address_list.cpp', 'backoff_wait.cpp', 'common_settings.cpp', 'connected_jobs.cpp',
  'engine.cpp', 'engine_vote.cpp', 'locality.cpp', 'notice_reporter.cpp',
  'temporary_team.cpp', 'traffic_meter.cpp', 'transports.cpp',
  'watchdog_setup.cpp',
)

runtime_needs = [boot_dep, topo_dep, btl_self_dep, btl_shm_dep, btl_cuda_ipc_dep, btl_ucx_dep,
                 coll_dep]
runtime_dep = declare_dependency(
  link_with: static_library('runtime', runtime_sources, dependencies: runtime_needs),
  dependencies: runtime_needs)
