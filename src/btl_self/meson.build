btl_self_dep = declare_dependency(
  link_with: static_library('btl_self', files('self_transport.cpp'), dependencies: btl_dep),
  dependencies: btl_dep)
