man_folder = get_option('mandir') / 'man1'

# A program's page holds its own --help, so the two cannot disagree.
man_pages = []
man_aliases = {}
if meson.can_run_host_binaries()
  foreach name, program : {'mpirun': mpirun, 'weft-bench': weft_bench, 'weft-info': weft_info}
    man_pages += custom_target(
      input: name + '.1.in', output: name + '.1', capture: true,
      command: [python, files('fill_page.py'), '@INPUT@', meson.project_version(), program],
      install: true, install_dir: man_folder)
  endforeach
  man_aliases += {'mpiexec': 'mpirun'}
endif

configure_file(input: 'mpicc.1.in', output: 'mpicc.1', install_dir: man_folder,
               configuration: {'version': meson.project_version()})
foreach wrapper, language : languages
  foreach name : language['aliases'] + (wrapper == 'mpicc' ? [] : [wrapper])
    man_aliases += {name: 'mpicc'}
  endforeach
endforeach

foreach alias, name : man_aliases
  install_symlink(alias + '.1', pointing_to: name + '.1', install_dir: man_folder)
endforeach

install_subdir(meson.project_source_root() / 'docs', strip_directory: true,
               install_dir: get_option('datadir') / 'doc/weft')
install_subdir(meson.project_source_root() / 'examples', exclude_files: 'meson.build',
               install_dir: get_option('datadir') / 'doc/weft')
