stream_fatbin = []
if nvcc.found()
  # Only code for Hopper or later can start while the kernel before it is ending.
  stream_fatbin = custom_target('stream_kernels', input: 'kernels.cu', output: 'kernels.fatbin',
                                depfile: 'kernels.d',
                                command: [nvcc_fatbin, '-gencode=arch=compute_90,code=compute_90'])
endif
stream_kernel_image = custom_target(
  'stream_kernel_image',
  output: 'kernel_image.cpp',
  command: [embed_kernels, 'stream', '@OUTPUT@', stream_fatbin])

stream_sources = files('collectives.cpp', 'direct.cpp', 'failures.cpp', 'hex.cpp', 'links.cpp',
                       'messages.cpp', 'operation.cpp', 'queue.cpp', 'script.cpp', 'staging.cpp',
                       'streams.cpp', 'user_stream.cpp')

stream_dep = declare_dependency(
  link_with: static_library('stream', stream_sources, stream_kernel_image,
                            dependencies: mpi_objects_dep),
  dependencies: mpi_objects_dep)
