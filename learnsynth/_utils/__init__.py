"""Utilities and Numba kernels that know nothing of learning or of hardware."""
