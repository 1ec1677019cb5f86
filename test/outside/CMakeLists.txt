# A user's project. test/tools/build_systems_test.py builds it in each way against an installation.
cmake_minimum_required(VERSION 3.18)
project(outside C CXX)
if(WITH_FORTRAN)
  enable_language(Fortran)
endif()
find_package(MPI 5.0 REQUIRED)

add_executable(in_c in_c.c)
target_link_libraries(in_c MPI::MPI_C)
add_executable(in_cpp in_cpp.cpp)
target_link_libraries(in_cpp MPI::MPI_CXX)

if(WITH_FORTRAN)
  if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE
          AND MPI_Fortran_HAVE_F08_MODULE))
    message(FATAL_ERROR "One of the three Fortran interfaces was not found")
  endif()
  foreach(source with_mpif_h.f with_mpi.f90 with_mpi_f08.f90)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} MPI::MPI_Fortran)
  endforeach()
endif()
