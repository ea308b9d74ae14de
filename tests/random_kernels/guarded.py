"""Arrays that lie against pages which cannot be touched, so a stray access is a crash."""

import ctypes
import math
import mmap

import numpy as np

LAYOUTS = ("dense", "fortran", "strided", "reversed", "padded", "misaligned")
FILLER = 0x5A
PROT_NONE = 0

_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def _guarded_bytes(size):
    """Whole pages, at least `size` bytes of them, with a guard page on either side."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, (size // page + 3) * page), np.uint8)
    for guard in (memory[:page], memory[-page:]):
        if _mprotect(guard.ctypes.data, page, PROT_NONE):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    return memory[page:-page]


class Guarded:
    """`view` holds `values`, and touches the guard after it if `at_end`, else the one before."""

    def __init__(self, values, layout, at_end):
        shape = list(values.shape)
        if shape and layout in ("strided", "padded"):
            shape[-1] = shape[-1] * 2 if layout == "strided" else shape[-1] + 3
        size, skew = math.prod(shape) * values.itemsize, int(layout == "misaligned")
        self.memory = _guarded_bytes(size + skew)
        self.memory[:] = FILLER
        start = len(self.memory) - size - skew if at_end else skew
        whole = self.memory[start : start + size].view(values.dtype)
        self.view = whole.reshape(shape, order="F" if layout == "fortran" else "C")
        if shape and layout == "strided":
            self.view = self.view[..., int(at_end) :: 2]
        elif shape and layout == "padded":
            self.view = self.view[..., 3:] if at_end else self.view[..., :-3]
        elif shape and layout == "reversed":
            self.view = self.view[::-1]
        self.view[...] = values

    def is_clean_outside(self):
        """Whether the bytes around and between the elements are untouched. Spoils the view."""
        bits = self.view.view(f"u{self.view.itemsize}")
        bits[...] = int.from_bytes([FILLER] * bits.itemsize)
        return bool((self.memory == FILLER).all())
