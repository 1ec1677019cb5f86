btl_self_needs = [btl_dep, datatype_dep]
btl_self_dep = declare_dependency(
  link_with: static_library('btl_self', files('self_transport.cpp'), dependencies: btl_self_needs),
  dependencies: btl_self_needs)
