"""The component's MPI_T counters, through ctypes, since mpi4py has no MPI_T."""

import ctypes
from ctypes import byref, c_int, c_ulonglong, c_void_p
from functools import cache

from mpi4py import MPI

library = ctypes.CDLL(MPI.__file__)  # finds the symbols of the libmpi that mpi4py uses


def call(function: str, *arguments: object) -> None:
    if (error := getattr(library, function)(*arguments)) != MPI.SUCCESS:
        raise RuntimeError(f"{function} gave the error {error}")


def name_of(index: int) -> str:
    """Empty for a variable whose component has been closed."""
    name = ctypes.create_string_buffer(256)
    library.MPI_T_pvar_get_info(index, name, byref(c_int(len(name))), *[None] * 10)
    return name.value.decode()


@cache
def open_counters() -> tuple[c_void_p, dict[str, c_void_p]]:
    """MPI_T stays open, because starting it loads all of Open MPI's components."""
    session, count = c_void_p(), c_int()
    handles: dict[str, c_void_p] = {}
    # In Open MPI 4.1 this call overwrites the level that MPI_Query_thread answers.
    call("MPI_T_init_thread", MPI.Query_thread(), byref(c_int()))
    call("MPI_T_pvar_session_create", byref(session))
    call("MPI_T_pvar_get_num", byref(count))
    for index in range(count.value):
        name = name_of(index)
        if name.startswith("coll_gpu_") and not name.endswith("_ns"):  # timers slow every call
            handle = handles[name.removeprefix("coll_gpu_")] = c_void_p()
            call("MPI_T_pvar_handle_alloc", session, index, None, byref(handle), byref(c_int()))
    return session, handles


def counters() -> dict[str, int]:
    """This process's `calls_PATH` and `bytes_PATH` for each path, and `network_bytes`.

    MPI_T counts from the first call of this function. It is empty without the component.
    """
    session, handles = open_counters()
    values = {name: c_ulonglong() for name in handles}
    for name, value in values.items():
        call("MPI_T_pvar_read", session, handles[name], byref(value))
    return {name: value.value for name, value in values.items()}
