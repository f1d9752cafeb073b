"""Arrays, threads, and kernels that are compiled once and called later without importing Numba.

Importing Numba and loading its own cache costs more than a short HERest run, so `compiler` turns
a module's exported kernels into one object file, and `Kernels` loads it: as a shared library if
the machine has a linker, or else through llvmlite.
Calls go through ctypes, which releases the GIL.
"""
