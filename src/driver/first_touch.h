/* The system puts a page in the memory nearest to the core that first writes it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Has each page written by the thread that a parallel loop over these bytes would start there. It
 * changes no value. */
void tr_touch_pages(uintptr_t address, size_t bytes, int threads);
