fatbin = []
if nvcc.found()
  # The PTX is for the oldest GPU that this nvcc knows: Volta with CUDA 12, and Turing with 13.
  known_architectures = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
  oldest_gpu = 'sm_70' in known_architectures ? 'compute_70' : 'compute_75'
  architectures = ['-Wno-deprecated-gpu-targets', f'-gencode=arch=@oldest_gpu@,code=@oldest_gpu@']

  # A release carries machine code, so that no rank waits for the driver to compile the PTX.
  if get_option('buildtype') == 'release'
    foreach number : ['70', '80', '90', '100']
      if 'sm_' + number in known_architectures
        architectures += '-gencode=arch=compute_@0@,code=sm_@0@'.format(number)
      endif
    endforeach
  endif
  nvcc_fatbin = [nvcc, '--fatbin', '-std=c++20', '--fmad=false', '--threads=0', architectures,
                 '-Xfatbin=-compress-all', '-I', meson.current_source_dir() / '..',
                 get_option('werror') ? ['-Werror=all-warnings'] : [],
                 '-MMD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@']
  fatbin = custom_target('kernels', input: 'kernels.cu', output: 'kernels.fatbin',
                         depfile: 'kernels.d', command: nvcc_fatbin)
endif
embed_kernels = [python, files('embed_kernels.py')]
kernel_image = custom_target(
  'kernel_image',
  output: 'kernel_image.cpp',
  command: [embed_kernels, 'datatype', '@OUTPUT@', fatbin])

# Like --fmad=false above, the first flag makes the host and the GPU round alike.
# The second lets loops that select between floating-point results vectorise.
arithmetic_arguments = ['-ffp-contract=off', '-fno-trapping-math']

datatype_sources = files(
  'constructors.cpp', 'external32.cpp', 'layout.cpp', 'predefined.cpp',
  'shape.cpp', 'signature.cpp', 'type.cpp',
  'copy/copy.cpp', 'copy/copy_on_host.cpp', 'copy/dma_copy.cpp', 'copy/flat_layout.cpp',
  'copy/kernel_copy.cpp', 'copy/scratch.cpp',
  'op/host_reduction.cpp', 'op/operator.cpp', 'op/reducer.cpp',
)

datatype_dep = declare_dependency(
  link_with: static_library(
    'datatype', datatype_sources,
    kernel_image,
    cpp_args: arithmetic_arguments,
    dependencies: gpu_dep),
  dependencies: gpu_dep)
