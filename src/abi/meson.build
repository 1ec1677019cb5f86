abi_dep = declare_dependency()
