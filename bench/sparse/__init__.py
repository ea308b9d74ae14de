"""Programs on sparse trees, timed under treadle and Taichi."""
