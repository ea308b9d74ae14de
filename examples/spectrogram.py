"""The spectrogram of a rising tone in noise. The window and the decibels are callbacks."""

import sys

import numpy as np

import treadle as ti
from treadle import fft

RATE, FRAME, HOP = 48_000, 1024, 256


@ti.func
def windowed(sample, frame, i, window):
    return sample * window[i]


@ti.func
def decibels(z, frame, k):
    return 10 * ti.log(z.norm_sqr() + 1e-12) / ti.log(10.0)


def record(seconds):
    """16-bit samples of a tone that rises by 1 kHz each second, from 1 kHz."""
    t = np.arange(int(seconds * RATE)) / RATE
    tone = np.sin(2 * np.pi * 1000 * (t + t**2 / 2))
    return (4000 * (tone + np.random.default_rng(0).standard_normal(len(t)))).astype(np.int16)


def spectrogram(samples):
    # The frames overlap, and are never copied as a whole.
    frames = np.lib.stride_tricks.sliding_window_view(samples, FRAME)[::HOP]
    window = np.hanning(FRAME).astype(np.float32)
    return fft.rfft(frames, load=windowed, load_args=(window,), store=decibels, precision=ti.f32)


def pitches(levels):
    """The time of each frame's middle, and its loudest frequency."""
    return (np.arange(len(levels)) * HOP + FRAME / 2) / RATE, levels.argmax(axis=1) * RATE / FRAME


if __name__ == "__main__":
    ti.init(arch=ti.gpu if "--gpu" in sys.argv else ti.cpu)
    times, frequencies = pitches(spectrogram(record(10)))
    for time, frequency in zip(times[::200], frequencies[::200], strict=True):
        print(f"{time:5.2f} s {frequency:6.0f} Hz")
