"""Whole programs, with their time loops, beside Numba as a practised user writes it."""
