#pragma once

#include <stdbool.h>

/* Whether this processor has the instruction set that TREADLE_ISA calls `isa`. */
bool tr_processor_runs(const char *isa);
