! Ends this rank, and so the job, unless the condition holds.
subroutine check(condition, what)
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  logical, intent(in) :: condition
  character(len=*), intent(in) :: what
  if (.not. condition) then
    write (error_unit, '(2a)') 'FAILED: ', what
    error stop
  end if
end subroutine
