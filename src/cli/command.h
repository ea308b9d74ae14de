/* The treadle command, as a function, so that the Python package can install it too. */
#pragma once

/* Returns the exit status: 0, 1 for a faulty kernel, or 2 for a faulty call. */
int tr_command(int count, char **words);
