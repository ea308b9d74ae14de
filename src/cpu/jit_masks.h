#pragma once

#include <llvm-c/Types.h>

/* For a machine whose masks are ordinary vectors of so many bits. It must come after LLVM's own
 * passes, which would undo it. */
void tr_keep_masks_wide(LLVMModuleRef module, int vector_bits);
