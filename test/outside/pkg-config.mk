%: %.c
	cc $< -o $@ $(shell pkg-config --cflags --libs weft)
%: %.cpp
	c++ $< -o $@ $(shell pkg-config --cflags --libs mpi-cxx)
%: %.f
	gfortran $< -o $@ $(shell pkg-config --cflags --libs mpi-fort)
%: %.f90
	gfortran $< -o $@ $(shell pkg-config --cflags --libs weft-fortran)
