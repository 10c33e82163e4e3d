"""Numba kernels on NumPy arrays. They check nothing: the functions in `pcloud.ops` do."""
