"""Tunes this process's memory allocator for loops that free and take large buffers."""

import ctypes
import platform

MMAP_THRESHOLD, TRIM_THRESHOLD = 32 << 20, 1 << 30
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """Or glibc hands each step's buffers back to the kernel, and the next faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, MMAP_THRESHOLD)
        mallopt(_M_TRIM_THRESHOLD, TRIM_THRESHOLD)
