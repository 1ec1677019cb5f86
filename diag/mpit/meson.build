libmpit = static_library(
  'mpit', files('categories.cpp', 'control_variables.cpp', 'performance_variables.cpp'),
  dependencies: profile_dep)
