"""The exchanges of treadle.mpi."""
