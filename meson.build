project('weft', 'c', 'cpp',
        version: '0.1.0',
        meson_version: '>=1.0.0',
        default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=release', 'libdir=lib'])

cpp = meson.get_compiler('cpp')
python = find_program('python3')
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))

add_project_arguments('-fvisibility=hidden', '-fvisibility-inlines-hidden',
                      '-Wno-missing-field-initializers', language: 'cpp')

subdir('src')
subdir('examples')
if get_option('tests')
  subdir('test')
endif

summary('GPU support', nvcc.found() ? 'CUDA' : 'none (host-only build: nvcc was not found)')
