"""Batched Fourier transforms, with a `ti.func` fused into each end. See docs/fft.md."""

from ._axes import TransformOfAxes
from ._transform import Transform, clear_cache

fft = Transform("fft", inverse=False, real_in=False, real_out=False)
ifft = Transform("ifft", inverse=True, real_in=False, real_out=False)
rfft = Transform("rfft", inverse=False, real_in=True, real_out=False)
irfft = Transform("irfft", inverse=True, real_in=False, real_out=True)

fft2 = TransformOfAxes("fft2", fft, fft, (-2, -1))
ifft2 = TransformOfAxes("ifft2", ifft, ifft, (-2, -1))
rfft2 = TransformOfAxes("rfft2", rfft, fft, (-2, -1))
irfft2 = TransformOfAxes("irfft2", irfft, ifft, (-2, -1))

fftn = TransformOfAxes("fftn", fft, fft)
ifftn = TransformOfAxes("ifftn", ifft, ifft)
rfftn = TransformOfAxes("rfftn", rfft, fft)
irfftn = TransformOfAxes("irfftn", irfft, ifft)

__all__ = [
    "Transform",
    "TransformOfAxes",
    "clear_cache",
    "fft",
    "fft2",
    "fftn",
    "ifft",
    "ifft2",
    "ifftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftn",
]
