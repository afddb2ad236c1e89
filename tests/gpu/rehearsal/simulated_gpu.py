"""The simulated driver, for Python."""

import ctypes
import os

library = ctypes.CDLL(os.environ["REHEARSAL_KERNELS"])


def allocate(size):
    address = ctypes.c_void_p()
    assert library.cudaMalloc(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    return address.value


def launch(kernel, address):
    library.launch(library[kernel], ctypes.c_void_p(address))
