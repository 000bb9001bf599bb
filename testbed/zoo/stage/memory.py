"""Large address spaces."""

import mmap

MADV_POPULATE_WRITE = 23


def untouched(size: int) -> mmap.mmap:
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    return pages


def resident(size: int) -> mmap.mmap:
    pages = untouched(size)
    pages.madvise(MADV_POPULATE_WRITE)
    return pages
