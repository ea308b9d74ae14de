"""Frames of ti.GUI and ti.ui, against Taichi's."""
