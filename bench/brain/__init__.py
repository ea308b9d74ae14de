"""The operators of treadle.brain, and a whole network."""
