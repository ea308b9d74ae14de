/* Mask legalisation: carry masks from block to block at the full width of a vector.
 *     m = x < y;  ...  select m         =>  w = sext(x < y);  ...  select (w < 0)
 * LLVM picks instructions one block at a time, and hands a vector of bools on in 128 bits. With AVX
 * it would pack each such mask, and spend three shuffles and shifts on unpacking it at every use. */
#include "cpu/jit_masks.h"

#include <llvm-c/Core.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    LLVMBuilderRef builder;
    unsigned vector_bits;
} widener;

/* NULL unless the value is a mask. */
static LLVMTypeRef wide_type(const widener *w, LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMContextRef context = LLVMGetTypeContext(type);
    if (LLVMGetTypeKind(type) != LLVMVectorTypeKind ||
        LLVMGetElementType(type) != LLVMInt1TypeInContext(context))
        return NULL;
    unsigned lanes = LLVMGetVectorSize(type), bits = w->vector_bits / lanes;
    return bits >= 8 && bits <= 64 ? LLVMVectorType(LLVMIntTypeInContext(context, bits), lanes)
                                   : NULL;
}

/* The bool that this shuffle puts in every lane, or NULL. */
static LLVMValueRef splatted(LLVMValueRef mask) {
    LLVMValueRef first = LLVMIsAShuffleVectorInst(mask) ? LLVMGetOperand(mask, 0) : NULL;
    if (!first || !LLVMIsAInsertElementInst(first) || !LLVMIsNull(LLVMGetOperand(first, 2)))
        return NULL;
    for (unsigned lane = 0; lane < LLVMGetNumMaskElements(mask); lane++)
        if (LLVMGetMaskValue(mask, lane)) return NULL;
    return LLVMGetOperand(first, 1);
}

/* Only the sign of each lane counts, so a test of the signs already has its wide form. */
static LLVMValueRef widened(const widener *w, LLVMValueRef mask, LLVMValueRef before) {
    LLVMTypeRef type = wide_type(w, mask);
    if (LLVMIsAICmpInst(mask) && LLVMGetICmpPredicate(mask) == LLVMIntSLT &&
        LLVMGetOperand(mask, 1) == LLVMConstNull(type))
        return LLVMGetOperand(mask, 0);
    LLVMPositionBuilderBefore(w->builder, before);
    LLVMValueRef truth = splatted(mask);
    if (!truth) return LLVMBuildSExt(w->builder, mask, type, "");
    LLVMTypeRef word = LLVMInt32TypeInContext(LLVMGetTypeContext(type));
    LLVMValueRef lane = LLVMBuildSExt(w->builder, truth, LLVMGetElementType(type), "");
    lane = LLVMBuildInsertElement(w->builder, LLVMGetUndef(type), lane, LLVMConstNull(word), "");
    return LLVMBuildShuffleVector(w->builder, lane, lane,
                                  LLVMConstNull(LLVMVectorType(word, LLVMGetVectorSize(type))), "");
}

static LLVMValueRef narrowed(const widener *w, LLVMValueRef wide, LLVMValueRef before) {
    LLVMPositionBuilderBefore(w->builder, before);
    return LLVMBuildICmp(w->builder, LLVMIntSLT, wide, LLVMConstNull(LLVMTypeOf(wide)), "");
}

/* A block that jumps here in two ways must bring the same value in both. */
static LLVMValueRef incoming(const widener *w, LLVMValueRef phi, LLVMValueRef wide, unsigned k) {
    LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, k);
    for (unsigned i = 0; i < k; i++)
        if (LLVMGetIncomingBlock(wide, i) == from) return LLVMGetIncomingValue(wide, i);
    return widened(w, LLVMGetIncomingValue(phi, k), LLVMGetBasicBlockTerminator(from));
}

static void widen_phis(const widener *w, LLVMBasicBlockRef block) {
    LLVMValueRef body = LLVMGetFirstInstruction(block);
    while (LLVMIsAPHINode(body)) body = LLVMGetNextInstruction(body);
    for (LLVMValueRef phi = LLVMGetFirstInstruction(block), next; LLVMIsAPHINode(phi); phi = next) {
        next = LLVMGetNextInstruction(phi);
        if (!wide_type(w, phi)) continue;
        LLVMPositionBuilderBefore(w->builder, phi);
        LLVMValueRef wide = LLVMBuildPhi(w->builder, wide_type(w, phi), "");
        LLVMReplaceAllUsesWith(phi, narrowed(w, wide, body));
        for (unsigned k = 0; k < LLVMCountIncoming(phi); k++) {
            LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, k);
            LLVMValueRef value = incoming(w, phi, wide, k);
            LLVMAddIncoming(wide, &value, &from, 1);
        }
        LLVMInstructionEraseFromParent(phi);
    }
}

/* One operand that is not a comparison would make LLVM pack all the others. */
static void widen_logic(const widener *w, LLVMBasicBlockRef block) {
    for (LLVMValueRef x = LLVMGetFirstInstruction(block), next; x; x = next) {
        next = LLVMGetNextInstruction(x);
        LLVMOpcode op = LLVMGetInstructionOpcode(x);
        if ((op != LLVMAnd && op != LLVMOr && op != LLVMXor) || !wide_type(w, x)) continue;
        LLVMValueRef left = widened(w, LLVMGetOperand(x, 0), x);
        LLVMValueRef right = widened(w, LLVMGetOperand(x, 1), x);
        LLVMPositionBuilderBefore(w->builder, x);
        LLVMReplaceAllUsesWith(x, narrowed(w, LLVMBuildBinOp(w->builder, op, left, right, ""), x));
        LLVMInstructionEraseFromParent(x);
    }
}

static void widen_for_other_blocks(const widener *w, LLVMValueRef mask) {
    LLVMValueRef wide = NULL;
    for (LLVMUseRef use = LLVMGetFirstUse(mask), next; use; use = next) {
        next = LLVMGetNextUse(use);
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMGetInstructionParent(user) == LLVMGetInstructionParent(mask)) continue;
        if (!wide) wide = widened(w, mask, LLVMGetNextInstruction(mask));
        unsigned place = 0;
        while (LLVMGetOperandUse(user, place) != use) place++;
        LLVMSetOperand(user, place, narrowed(w, wide, user));
    }
}

static void widen_in_block(const widener *w, LLVMBasicBlockRef block) {
    for (LLVMValueRef x = LLVMGetFirstInstruction(block); x; x = LLVMGetNextInstruction(x))
        if (wide_type(w, x)) widen_for_other_blocks(w, x);
}

static void for_each_block(const widener *w, LLVMModuleRef module,
                           void (*visit)(const widener *, LLVMBasicBlockRef)) {
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(f); b; b = LLVMGetNextBasicBlock(b))
            visit(w, b);
}

void tr_keep_masks_wide(LLVMModuleRef module, int vector_bits) {
    widener w = {LLVMCreateBuilderInContext(LLVMGetModuleContext(module)), (unsigned)vector_bits};
    for_each_block(&w, module, widen_phis);
    for_each_block(&w, module, widen_logic);
    for_each_block(&w, module, widen_in_block);
    LLVMDisposeBuilder(w.builder);
}
