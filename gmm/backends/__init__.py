"""Where a pass runs: on threads, on PyTorch or on Dask, behind one interface."""
