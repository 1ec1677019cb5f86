# What a program with kernels of its own needs: `nvcc_compile` makes an object of a .cu file, and
# `cudart_dep` is the static CUDA runtime, with which the program also starts without a GPU.
if nvcc.found()
  # GPUs that are not named here compile the PTX when the program starts.
  nvcc_compile = [nvcc, '-std=c++20', '-O2', '-Wno-deprecated-gpu-targets',
                  '-arch=' + oldest_gpu, '-code=sm_80,sm_90,' + oldest_gpu,
                  '-Xcompiler=-fPIC,-Wall,-Wextra', '-MD', '-MF', '@DEPFILE@',
                  '-c', '@INPUT@', '-o', '@OUTPUT@']
  if get_option('werror')
    nvcc_compile += ['-Werror=all-warnings']
  endif

  # Toolkits differ in their layout, so ask nvcc where it would look.
  cudart_folders = []
  foreach line : run_command(nvcc, '--dryrun', 'any.o', check: true).stderr().split('\n')
    foreach word : line.startswith('#$ LIBRARIES=') ? line.split('"') : []
      if word.startswith('-L')
        cudart_folders += word.substring(2)
      endif
    endforeach
  endforeach
  cudart_dep = declare_dependency(
    dependencies: [cpp.find_library('cudart_static', dirs: cudart_folders), dependency('threads')],
    link_args: ['-ldl', '-lrt'])
endif

subdir('bench')
subdir('info')
subdir('wrappers')
subdir('man')
