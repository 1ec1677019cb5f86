coll_dep = declare_dependency(
  link_with: static_library(
    'coll',
    files('call.cpp', 'collectives.cpp', 'inter.cpp', 'args.cpp', 'resources.cpp', 'scratch.cpp',
          'selection.cpp', 'staging.cpp', 'team.cpp', 'transfers.cpp'),
    files('consistency_check.cpp', 'call_signature.cpp', 'size_check.cpp'),
    files('board/algorithms.cpp', 'board/board.cpp', 'board/run_schedule.cpp', 'board/pool.cpp',
          'board/single_copy.cpp', 'board/board_operation.cpp'),
    files('levels/leaders.cpp', 'levels/hierarchy.cpp', 'levels/parts.cpp', 'levels/rank_blocks.cpp',
          'levels/shares.cpp'),
    files('mapped/agreement.cpp', 'mapped/algorithms.cpp', 'mapped/peer_buffers.cpp'),
    files('message/allgather.cpp', 'message/alltoall.cpp', 'message/barrier.cpp',
          'message/bcast.cpp', 'message/double_tree.cpp', 'message/gather_scatter.cpp',
          'message/partial_result.cpp', 'message/reduce.cpp', 'message/reduce_scatter.cpp',
          'message/scan.cpp'),
    dependencies: [btl_shm_dep, pml_dep]),
  dependencies: [btl_shm_dep, pml_dep])
