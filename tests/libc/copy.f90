! copy FROM TO, a line at a time through Fortran's formatted I/O.
program copy
    implicit none
    character(len=256) :: path, line
    integer :: from, to, status

    call get_command_argument(1, path)
    open(newunit=from, file=path, action='read')
    call get_command_argument(2, path)
    open(newunit=to, file=path, action='write')
    do
        read(from, '(a)', iostat=status) line
        if (status /= 0) exit
        write(to, '(a)') trim(line)
    end do
end program
