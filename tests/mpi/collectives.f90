! Fortran's own types, MPI_IN_PLACE and a subarray, through the mpi module, on device memory.
! tests/fortran.sh checks in the report that all of it took the fast path.
module device_memory
    use, intrinsic :: iso_c_binding
    implicit none

    interface
        integer(c_int) function cuInit(flags) bind(c, name='cuInit')
            import
            integer(c_int), value :: flags
        end function
        integer(c_int) function cuDevicePrimaryCtxRetain(context, device) &
            bind(c, name='cuDevicePrimaryCtxRetain')
            import
            type(c_ptr) :: context
            integer(c_int), value :: device
        end function
        integer(c_int) function cuCtxSetCurrent(context) bind(c, name='cuCtxSetCurrent')
            import
            type(c_ptr), value :: context
        end function
        integer(c_int) function cuMemAlloc(address, bytes) bind(c, name='cuMemAlloc_v2')
            import
            type(c_ptr) :: address
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function cuMemcpy(to, from, bytes) bind(c, name='cuMemcpy')
            import
            type(c_ptr), value :: to, from
            integer(c_size_t), value :: bytes
        end function
    end interface

contains

    subroutine require(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (.not. holds) error stop 'FAILED: '//what
    end subroutine

    subroutine open_gpu()
        type(c_ptr) :: context
        call require(cuInit(0) == 0, 'cuInit')
        call require(cuDevicePrimaryCtxRetain(context, 0) == 0, 'cuDevicePrimaryCtxRetain')
        call require(cuCtxSetCurrent(context) == 0, 'cuCtxSetCurrent')
    end subroutine

    ! A device copy of a host array, as an array that only MPI may touch.
    function to_device(host, bytes) result(device)
        type(c_ptr), intent(in) :: host
        integer(c_size_t), intent(in) :: bytes
        integer(c_int8_t), pointer, contiguous :: device(:)
        type(c_ptr) :: address
        call require(cuMemAlloc(address, bytes) == 0, 'cuMemAlloc')
        call require(cuMemcpy(address, host, bytes) == 0, 'cuMemcpy to the device')
        call c_f_pointer(address, device, [bytes])
    end function

    subroutine to_host(host, device)
        type(c_ptr), intent(in) :: host
        integer(c_int8_t), pointer, contiguous, intent(in) :: device(:)
        call require(cuMemcpy(host, c_loc(device), size(device, kind=c_size_t)) == 0, &
                     'cuMemcpy to the host')
    end subroutine
end module

program collectives
    use device_memory
    use mpi
    implicit none
    integer, parameter :: n = 100
    integer(c_int8_t), pointer, contiguous :: device(:)
    integer :: rank, ranks, error, i

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    call open_gpu()
    call sum_complex()
    call scan_logical()
    call locate_maximum()
    call broadcast_subarray()
    call MPI_Finalize(error)

contains

    subroutine sum_complex()
        complex(c_double_complex), target :: values(n)
        values = [(cmplx(i, rank, c_double), i=1, n)]
        device => to_device(c_loc(values), c_sizeof(values))
        call MPI_Allreduce(MPI_IN_PLACE, device, n, MPI_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD, &
                           error)
        call to_host(c_loc(values), device)
        call require(all(abs(values - [(cmplx(i*ranks, ranks*(ranks - 1)/2, c_double), i=1, n)]) &
                         < 1d-9), 'the sum of double complex')
    end subroutine

    subroutine scan_logical()
        logical, target :: values(n)
        values = [(i > rank, i=1, n)]
        if (rank == 0) values(n) = .false.
        device => to_device(c_loc(values), int(n*storage_size(values)/8, c_size_t))
        call MPI_Scan(MPI_IN_PLACE, device, n, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, error)
        call to_host(c_loc(values), device)
        call require(all(values .eqv. [(i > rank .and. i < n, i=1, n)]), 'the scan of logical')
    end subroutine

    ! Pair i has its maximum on every rank from mod(i, ranks) on, and the lowest of them wins.
    subroutine locate_maximum()
        real(c_double), target :: pairs(2, n)
        integer :: request
        pairs(1, :) = [(min(rank, mod(i, ranks)), i=1, n)]
        pairs(2, :) = rank
        device => to_device(c_loc(pairs), c_sizeof(pairs))
        call MPI_Iallreduce(MPI_IN_PLACE, device, n, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, &
                            MPI_COMM_WORLD, request, error)
        call MPI_Wait(request, MPI_STATUS_IGNORE, error)
        call to_host(c_loc(pairs), device)
        call require(all(nint(pairs) == spread([(mod(i, ranks), i=1, n)], 1, 2)), 'maxloc')
    end subroutine

    subroutine broadcast_subarray()
        integer(c_int), target :: cube(8, 6, 5)
        integer(c_int) :: numbers(8, 6, 5), expected(8, 6, 5)
        integer :: inner
        numbers = reshape([(i, i=1, size(numbers))], shape(numbers))
        cube = numbers + 1000*rank
        expected = cube
        expected(2:5, 3:5, 2:3) = numbers(2:5, 3:5, 2:3)
        call MPI_Type_create_subarray(3, shape(cube), [4, 3, 2], [1, 2, 1], MPI_ORDER_FORTRAN, &
                                      MPI_INTEGER, inner, error)
        call MPI_Type_commit(inner, error)
        device => to_device(c_loc(cube), c_sizeof(cube))
        call MPI_Bcast(device, 1, inner, 0, MPI_COMM_WORLD, error)
        call MPI_Type_free(inner, error)
        call to_host(c_loc(cube), device)
        call require(all(cube == expected), 'the broadcast of a subarray')
    end subroutine
end program
