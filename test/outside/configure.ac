AC_INIT([outside], [1])
AC_PROG_CC
AC_PROG_CXX
AS_IF([test -n "$FC"], [AC_PROG_FC])
AC_CHECK_HEADER([mpi.h], [], [AC_MSG_ERROR([there is no mpi.h])])
AC_CHECK_FUNC([MPI_Init], [], [AC_MSG_ERROR([MPI_Init does not link])])
AC_CHECK_LIB([mpi], [MPI_Finalize], [], [AC_MSG_ERROR([there is no libmpi])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
