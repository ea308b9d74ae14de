/* The one table of operators. The type checker, printer, folder, interpreter, cost model and back
 * end each read their own columns, so a new operator is a new row.
 *
 * Every operator is defined for all operands, which lets any pass evaluate one early or on lanes
 * that are switched off. Errors such as division by zero are separate nodes. */
#pragma once

#include "base/types.h"
#include "runtime/combine.h"

/* What an operator takes, and how it is typed. */
enum {
    TR_BOOLS = 1,
    TR_INTS = 2,
    TR_FLOATS = 4,
    TR_NUMBERS = TR_INTS | TR_FLOATS,
    TR_LOGIC = TR_BOOLS | TR_INTS,
    TR_ANY_TYPE = TR_BOOLS | TR_NUMBERS,
    TR_COMPARES = 8,  /* The result is a bool. */
    TR_COMMUTES = 16, /* The operands can swap. */
    TR_IN_TI = 32,    /* A kernel can call it as ti.<name>. */
    TR_SHIFTS = 64,   /* The result has the left operand's type. */
    TR_ROUNDS = 128,  /* The result is a whole number, so an integer is its own result. */
    TR_MATHS = TR_FLOATS | TR_IN_TI,
    TR_ORDERS = TR_ANY_TYPE | TR_COMPARES,
};

/* `cost` is in instructions. The LLVM columns hold an instruction, an @intrinsic or a =libm name,
 * and are empty where lower/expand.c rewrites the operator first. The C column holds an operator or
 * a libm name; emit/expression.c has the integer cases that C lacks. The values are in terms of `a`
 * and `b`: exact integers for an integer type `t`, or doubles. */
/* clang-format off */
#define TR_OPS(X)                                                                                                                                                 \
/*    id        name        symbol arity flags                            cost signed      unsigned    float       C        integer value           float value */\
    X(NEG,      "neg",      "-",   1, TR_NUMBERS,                           1, "",         "",         "fneg",     "-",     -a,                     -a)           \
    X(NOT,      "not",      "~",   1, TR_LOGIC,                             1, "",         "",         "",         "~",     ~a,                     0)            \
    X(ABS,      "abs",      NULL,  1, TR_NUMBERS | TR_IN_TI,                1, "",         "",         "@fabs",    "fabs",  a < 0 ? -a : a,         fabs(a))      \
    X(ADD,      "add",      "+",   2, TR_NUMBERS | TR_COMMUTES,             1, "add",      "add",      "fadd",     "+",     a + b,                  a + b)        \
    X(SUB,      "sub",      "-",   2, TR_NUMBERS,                           1, "sub",      "sub",      "fsub",     "-",     a - b,                  a - b)        \
    X(MUL,      "mul",      "*",   2, TR_NUMBERS | TR_COMMUTES,             1, "mul",      "mul",      "fmul",     "*",     multiply(a, b),         a * b)        \
    X(DIV,      "div",      "/",   2, TR_FLOATS,                           10, "",         "",         "fdiv",     "/",     0,                      a / b)        \
    X(FLOORDIV, "floordiv", "//",  2, TR_NUMBERS,                          16, "",         "",         "",         "",      floor_divide(a, b),     float_quotient(a, b)) \
    X(MOD,      "mod",      "%",   2, TR_NUMBERS,                          18, "",         "",         "",         "",      a - b * floor_divide(a, b), float_remainder(a, b)) \
    X(RAW_DIV,  "raw_div",  NULL,  2, TR_NUMBERS | TR_IN_TI,               14, "sdiv",     "udiv",     "fdiv",     "/",     b ? a / b : a,          a / b)        \
    X(RAW_MOD,  "raw_mod",  NULL,  2, TR_NUMBERS | TR_IN_TI,               16, "",         "",         "=fmod",    "fmod",  b ? a % b : 0,          fmod(a, b))   \
    X(POW,      "pow",      "**",  2, TR_MATHS,                            70, "",         "",         "=pow",     "pow",   0,                      pow(a, b))    \
    X(MIN,      "min",      NULL,  2, TR_ANY_TYPE | TR_COMMUTES | TR_IN_TI, 2, "@smin",    "@umin",    "@minnum",  "fmin",  TR_MIN(a, b),           fmin(a, b))   \
    X(MAX,      "max",      NULL,  2, TR_ANY_TYPE | TR_COMMUTES | TR_IN_TI, 2, "@smax",    "@umax",    "@maxnum",  "fmax",  TR_MAX(a, b),           fmax(a, b))   \
    X(AND,      "and",      "&",   2, TR_LOGIC | TR_COMMUTES,               1, "and",      "and",      "",         "&",     a & b,                  0)            \
    X(OR,       "or",       "|",   2, TR_LOGIC | TR_COMMUTES,               1, "or",       "or",       "",         "|",     a | b,                  0)            \
    X(XOR,      "xor",      "^",   2, TR_LOGIC | TR_COMMUTES,               1, "xor",      "xor",      "",         "^",     a ^ b,                  0)            \
    X(SHL,      "shl",      "<<",  2, TR_INTS | TR_SHIFTS,                  1, "shl",      "shl",      "",         "<<",    in_width(t, b) ? (uint64_t)a << b : 0, 0) \
    X(SHR,      "shr",      ">>",  2, TR_INTS | TR_SHIFTS,                  1, "ashr",     "lshr",     "",         ">>",    a >> (in_width(t, b) ? b : 64), 0)    \
    X(BIT_SHR,  "bit_shr",  NULL,  2, TR_INTS | TR_SHIFTS | TR_IN_TI,       1, "lshr",     "lshr",     "",         ">>",    in_width(t, b) ? low_bits(t, a) >> b : 0, 0) \
    X(POPCNT,   "popcnt",   NULL,  1, TR_INTS | TR_IN_TI,                   4, "@ctpop",   "@ctpop",   "",         "",      __builtin_popcountll(low_bits(t, a)), 0) \
    X(CTZ,      "ctz",      NULL,  1, TR_INTS,                              1, "@cttz",    "@cttz",    "",         "",      a ? __builtin_ctzll((uint64_t)a) : tr_types[t].bits, 0) \
    X(EQ,       "eq",       "==",  2, TR_ORDERS | TR_COMMUTES,              1, "icmp eq",  "icmp eq",  "fcmp oeq", "==",    a == b,                 a == b)       \
    X(NE,       "ne",       "!=",  2, TR_ORDERS | TR_COMMUTES,              1, "icmp ne",  "icmp ne",  "fcmp une", "!=",    a != b,                 a != b)       \
    X(LT,       "lt",       "<",   2, TR_ORDERS,                            1, "icmp slt", "icmp ult", "fcmp olt", "<",     a < b,                  a < b)        \
    X(LE,       "le",       "<=",  2, TR_ORDERS,                            1, "icmp sle", "icmp ule", "fcmp ole", "<=",    a <= b,                 a <= b)       \
    X(GT,       "gt",       ">",   2, TR_ORDERS,                            1, "icmp sgt", "icmp ugt", "fcmp ogt", ">",     a > b,                  a > b)        \
    X(GE,       "ge",       ">=",  2, TR_ORDERS,                            1, "icmp sge", "icmp uge", "fcmp oge", ">=",    a >= b,                 a >= b)       \
    X(SQRT,     "sqrt",     NULL,  1, TR_MATHS,                            12, "",         "",         "@sqrt",    "sqrt",  0,                      sqrt(a))      \
    X(RSQRT,    "rsqrt",    NULL,  1, TR_MATHS,                            22, "",         "",         "",         "",      0,                      1 / rounded(t, sqrt(a))) \
    X(FLOOR,    "floor",    NULL,  1, TR_MATHS | TR_ROUNDS,                 2, "",         "",         "@floor",   "floor", 0,                      floor(a))     \
    X(CEIL,     "ceil",     NULL,  1, TR_MATHS | TR_ROUNDS,                 2, "",         "",         "@ceil",    "ceil",  0,                      ceil(a))      \
    X(ROUND,    "round",    NULL,  1, TR_MATHS | TR_ROUNDS,                 4, "",         "",         "@round",   "round", 0,                      round(a))     \
    X(RINT,     "rint",     NULL,  1, TR_FLOATS | TR_ROUNDS,                2, "",         "",         "@rint",    "rint",  0,                      rint(a))      \
    X(EXP,      "exp",      NULL,  1, TR_MATHS,                            30, "",         "",         "=exp",     "exp",   0,                      exp(a))       \
    X(LOG,      "log",      NULL,  1, TR_MATHS,                            30, "",         "",         "=log",     "log",   0,                      log(a))       \
    X(SIN,      "sin",      NULL,  1, TR_MATHS,                            35, "",         "",         "=sin",     "sin",   0,                      sin(a))       \
    X(COS,      "cos",      NULL,  1, TR_MATHS,                            35, "",         "",         "=cos",     "cos",   0,                      cos(a))       \
    X(TAN,      "tan",      NULL,  1, TR_MATHS,                            50, "",         "",         "=tan",     "tan",   0,                      tan(a))       \
    X(ASIN,     "asin",     NULL,  1, TR_MATHS,                            50, "",         "",         "=asin",    "asin",  0,                      asin(a))      \
    X(ACOS,     "acos",     NULL,  1, TR_MATHS,                            50, "",         "",         "=acos",    "acos",  0,                      acos(a))      \
    X(TANH,     "tanh",     NULL,  1, TR_MATHS,                            50, "",         "",         "=tanh",    "tanh",  0,                      tanh(a))      \
    X(ATAN2,    "atan2",    NULL,  2, TR_MATHS,                            60, "",         "",         "=atan2",   "atan2", 0,                      atan2(a, b))  \
/* These have three operands or mix types, so a reader may need a case for each. */                                                                               \
    X(POWI,     "powi",     "**",  2, TR_NUMBERS,                          20, "",         "",         "",         "",      0,                      0)            \
    X(FMA,      "fma",      NULL,  3, TR_FLOATS,                            1, "",         "",         "@fma",     "fma",   0,                      0)            \
    X(SELECT,   "select",   NULL,  3, TR_ANY_TYPE | TR_IN_TI,               1, "",         "",         "",         "",      0,                      0)            \
    X(CAST,     "cast",     NULL,  1, TR_ANY_TYPE,                          1, "",         "",         "",         "",      0,                      0)            \
    X(BIT_CAST, "bit_cast", NULL,  1, TR_NUMBERS,                           0, "",         "",         "",         "",      0,                      0)
/* clang-format on */

#define TR_AS_ENUM(id, ...) TR_##id,
typedef enum { TR_OPS(TR_AS_ENUM) TR_OP_COUNT } tr_op;

typedef struct {
    const char *name, *symbol;
    int arity;
    unsigned flags;
    int cost;
    const char *llvm_signed, *llvm_unsigned, *llvm_float, *c;
} tr_op_info;

extern const tr_op_info tr_ops[TR_OP_COUNT];

static inline bool tr_op_has(tr_op op, unsigned flag) { return tr_ops[op].flags & flag; }
static inline bool tr_calls_library(tr_op op) { return tr_ops[op].llvm_float[0] == '='; }
bool tr_op_accepts(tr_op op, tr_type type);

/* How a user wrote it: "+" or "sin". */
const char *tr_op_spelling(tr_op op);

/* The result, of type `type`, for operands whose types are `types`. */
tr_bits tr_evaluate(tr_op op, tr_type type, const tr_type *types, const tr_bits *operands);
tr_bits tr_convert(tr_type to, tr_type from, tr_bits value);

/* Subtraction counts as a sum of negated terms. */
tr_reducer tr_op_reducer(tr_op op);
tr_op tr_reducer_op(tr_reducer reducer);
const char *tr_reducer_name(tr_reducer reducer);
