"""Settings of the C memory allocator and the garbage collector, which only the command line applies."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
#: Above a frozen encoder's activations, and below a chunk of a distance matrix.
_LARGE_BLOCK_BYTES = 28 * 2**20
_GC_ALLOCATION_THRESHOLD = 50_000


def configure_allocator(retains_large_blocks: bool = True) -> None:
    """Configure glibc to retain freed memory.

    By default it unmaps blocks above 32 MB, so page faults can take 50% of a training step on the CPU.

    Args:
        retains_large_blocks: If false, large blocks are still unmapped. glibc often cannot reuse a retained, aligned
            block, so the hundreds of distance chunks of a large project would each add to the heap.
    """
    if platform.libc_ver()[0] == 'glibc':
        mallopt = ctypes.CDLL(None).mallopt
        if retains_large_blocks:
            mallopt(_M_MMAP_MAX, 0)
        else:
            mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2**30)


def configure_garbage_collector() -> None:
    """Increase the garbage collection threshold. At the default, collections take 10% of torch's import time."""
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
