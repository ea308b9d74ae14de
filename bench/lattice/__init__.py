"""Whole time steps of lbmpy, with treadle as its compiler and with its own."""
