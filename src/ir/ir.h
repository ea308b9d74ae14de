/* The intermediate representation (IR): structured SSA, as a tree of blocks of nodes.
 *
 * A node is an immutable value, an effect, or a structure that holds blocks. A value can be used
 * later in its own block and in the blocks inside those; whatever must outlive a block goes through
 * a variable. Constants, parameters and extents belong to no block and can be used anywhere. */
#pragma once

#include "base/context.h"
#include "ir/ops.h"
#include "ir/target.h"
#include "runtime/layout.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

typedef struct tr_node tr_node;

typedef struct {
    tr_node *first, *last;
    tr_node *owner; /* NULL in the kernel's own block. */
} tr_block;

enum {
    TR_PURE = 1,   /* Depends on its operands alone, and can run anywhere that they can. */
    TR_EFFECT = 2, /* Stays, even if nothing uses its value. */
    TR_READS = 4,  /* An element of node->access.buffer. */
    TR_WRITES = 8,
    TR_REPEATS = 16,
    TR_UPDATES = TR_EFFECT | TR_READS | TR_WRITES,
};

/* How far a kernel has been lowered. Each kind lists the levels at which a block may hold it. */
typedef enum {
    TR_SOURCE_LEVEL = 'S', /* In the front end, where the verifier does not run. */
    TR_LOOP_LEVEL = 'L',   /* Typed scalars in loops, which a schedule can rewrite. */
    TR_TASK_LEVEL = 'T',   /* Scratch has its memory, and parallel loops become tasks. */
    TR_VECTOR_LEVEL = 'V', /* Then, for a CPU, values have lanes; */
    TR_WARP_LEVEL = 'W',   /* or, for a GPU, tasks are mapped to threads. */
} tr_level;

/* clang-format off */
#define TR_KINDS(X)                                                                                   \
    X(CONST,     "const",     "",      0)           /* bits */                                        \
    X(PARAM,     "param",     "",      0)           /* param */                                       \
    X(EXTENT,    "extent",    "",      0)           /* access.buffer, access.axis */                  \
    X(LITERAL,   "literal",   "S",     0)           /* literal: a constant before typing */           \
    X(RANDOM,    "random",    "S",     TR_EFFECT)   /* a draw, until the first pass */                \
    X(RECURSE,   "recurse",   "S",     TR_EFFECT)   /* target: runs that BLOCK again, as a call */    \
    X(MARK,      "mark",      "SL",    0)           /* mark (value, ...): that, with another slope */ \
    X(OP,        "op",        "SLTVW", TR_PURE)     /* (operands) */                                  \
    X(COPY,      "copy",      "SLTVW", 0)           /* (value) or (): what a rewrite left behind */   \
    X(VAR,       "var",       "SLTVW", 0)           /* var: declares a variable, set to zero */       \
    X(SCRATCH,   "scratch",   "SL",    TR_EFFECT)   /* access (extents): declares that buffer */      \
    X(GET,       "get",       "SLTVW", 0)           /* target */                                      \
    X(SET,       "set",       "SLTVW", 0)           /* target (value) */                              \
    X(UPDATE,    "update",    "SL",    TR_EFFECT)   /* target op= (value); gives the old value */     \
    X(LOAD,      "load",      "SLTVW", TR_READS)    /* access (indices, [mask]) */                    \
    X(STORE,     "store",     "SLTVW", TR_EFFECT | TR_WRITES) /* access (indices, value, [mask]) */   \
    X(ATOMIC,    "atomic",    "SLTVW", TR_UPDATES)  /* as UPDATE, on (indices, value) */              \
    X(SWAP,      "swap",      "TVW",   TR_UPDATES)  /* (indices, new, expected): done? */             \
    X(ADDRESS,   "address",   "V",     TR_PURE)     /* access (indices): bytes from the origin */     \
    X(PREFETCH,  "prefetch",  "V",     TR_EFFECT)   /* access (indices), in range or not */           \
    X(LOOKUP,    "lookup",    "V",     0)           /* access (n): a bit or word of a table */        \
    X(BOUNDS,    "check",     "SLTVW", TR_EFFECT)   /* index of a site (index, extent) */             \
    X(REPORT,    "report",    "SLTVW", TR_EFFECT)   /* index of a site (values): prints or fails */   \
    X(RESULT,    "result",    "SLTVW", TR_EFFECT)   /* index (value) */                               \
    X(IF,        "if",        "SLTVW", 0)           /* (condition) body, other */                     \
    X(FOR,       "for",       "SLTVW", TR_REPEATS)  /* loop (begin, end) body; gives the index */     \
    X(LOOP,      "loop",      "SLTVW", TR_EFFECT | TR_REPEATS) /* loop, body: until an EXIT leaves it */\
    X(BLOCK,     "block",     "SLTVW", 0)           /* body */                                        \
    X(EXIT,      "exit",      "SLTVW", TR_EFFECT)   /* target: goes to the end of that BLOCK */       \
    X(POLL,      "poll",      "TV",    TR_EFFECT)   /* (work): now and then, stops if asked to */     \
    X(TASK,      "task",      "TVW",   TR_EFFECT)   /* index (count, captured values) body */         \
    X(SHARE,     "share",     "SLTVW", 0)           /* index: a tr_share_field of this task */        \
    X(PARTIAL,   "partial",   "TVW",   TR_EFFECT)   /* index (value) of one share's reduction */      \
    X(TOTAL,     "total",     "TVW",   0)           /* index, of the task just before */              \
    X(BARRIER,   "barrier",   "SLW",   TR_EFFECT)   /* (mask) of a warp's lanes, or () a block */     \
    X(BALLOT,    "ballot",    "W",     TR_EFFECT)   /* (condition) of a warp's lanes, as a u32 */     \
    X(COMBINE,   "combine",   "W",     TR_EFFECT)   /* op (value, mask, size) over a warp's group */  \
    X(BROADCAST, "broadcast", "W",     TR_EFFECT)   /* (condition) as a block's first thread has it */\
    X(SPLAT,     "splat",     "VW",    TR_PURE)     /* (scalar) in each lane */                       \
    X(IOTA,      "iota",      "V",     TR_PURE)     /* index, index + 1, ... */                       \
    X(LANE_BITS, "lane_bits", "V",     TR_PURE)     /* (mask) as a u64, lane 0 lowest */              \
    X(LANE,      "lane",      "VW",    0)           /* (vector, lane) */                              \
    X(WITH_LANE, "with_lane", "VW",    0)           /* (vector, lane, scalar) */                      \
    X(ZIP,       "zip",       "V",     TR_PURE)     /* index of a piece of (vectors), interleaved */  \
    X(UNZIP,     "unzip",     "V",     TR_PURE)     /* index: the operand of ZIP, from (pieces) */    \
    X(UNPACK,    "unpack",    "V",     TR_PURE)     /* as ZIP of two, within each TR_BLOCK_BITS */    \
    X(PERMUTE,   "permute",   "V",     TR_PURE)     /* (vector, the lane of it for each lane) */      \
    X(SLIDE,     "slide",     "V",     TR_PURE)     /* (low, high) side by side, from lane index */   \
    X(CONCAT,    "concat",    "V",     TR_PURE)     /* (low lanes, high lanes) */                     \
    X(REDUCE,    "reduce",    "V",     TR_PURE)     /* op (vector), folding it in halves */
/* clang-format on */

enum { TR_BLOCK_BITS = 128 }; /* Shuffles are cheapest within each such part of a vector. */

typedef enum { TR_KINDS(TR_AS_ENUM) } tr_kind;
typedef enum {
    TR_SHARE_BEGIN,
    TR_SHARE_END,
    TR_SHARE_PART, /* On a GPU: the block. */
    TR_SHARE_PARTS,
    /* These are for a GPU only. */
    TR_SHARE_THREAD,  /* Within its block. */
    TR_SHARE_IS_LAST, /* Whether all other blocks have given their partial results. Ask only once. */
    TR_SHARE_STOPPED, /* Whether some thread has failed. */
} tr_share_field;

/* The index of a BARRIER from ti.simt. Such nodes, and its SHAREs, last until lower/simt.c. */
typedef enum { TR_BLOCK_BARRIER, TR_WARP_BARRIER, TR_GRID_FENCE } tr_barrier;

/* An array argument, a captured field, or a local that a parallel loop shares. */
typedef struct {
    const char *name;
    tr_type type;
    int rank;
    int index; /* Among the kernel's buffers. */
    int slot;  /* Where the launch describes it; -1 for a shared local or an array on the stack. */
    tr_boundary boundary;
    bool written, read;
    bool tested;     /* Some gather from it only feeds a comparison. */
    bool gathered;   /* Some load from it has an index that comes from data. */
    bool on_stack;   /* It has one axis, of constant extent, and each thread has its own. */
    bool is_scratch; /* A SCRATCH declares it, until lower/scratch.c gives it memory. */
    bool is_private; /* It is such memory, and each thread has its own. */
    int number;      /* Among the arrays with its name; 0 if a schedule cannot name it. */
    const tr_node *declared_at; /* Its SCRATCH, in the front end. */
    bool per_block;     /* As well as that: the threads of a GPU's block have one between them. */
    bool per_iteration; /* Or: it is a local vector, which no two parallel iterations share. */
    bool is_trusted; /* A pass made it, as a call stack, say. It needs no zeros or range checks. */
    tr_node *extents[TR_MAX_RANK];
    const char *title;      /* Of a field: what messages call it. */
    const int64_t *offsets; /* Of a field, or NULL: what the front end took from each index. */
    const struct tr_placement *placement; /* If it is part of a sparse tree; see ir/tree.h. */
} tr_buffer;

static inline const char *tr_title_of(const tr_buffer *b) { return b->title ? b->title : b->name; }

typedef struct {
    const tr_buffer *buffer;
    int axis;           /* Of an EXTENT. */
    int copy;           /* 1 + the index of the task's target that it goes to, or 0. */
    int offset;         /* Elements to go on by, in memory, from where the indices point. */
    uint16_t lane_axes; /* It is one lane's: a bit for each axis on which other lanes differ. */
    bool masked;        /* The last operand says which lanes take part. */
    bool consecutive; /* The indices are scalars, for lane 0; the lanes follow on the unit axis. */
    bool packed;      /* With that: the lanes that are off leave no gaps. */
    bool exclusive;   /* An ATOMIC that no other thread can meet. */
    bool watched;     /* Another thread may be writing it or, on a GPU, reading it. */
    bool streaming;   /* A STORE that had better bypass the cache. */
    bool worth_table; /* On a GPU, a tested gather that is made many times for each element. */
    bool crowded;     /* On a CPU, a scatter that reaches each element of its array many times. */
    bool needs_zeros; /* A SCRATCH of which an element may be read before it is stored. */
    /* As a whole vector it stays in its array and, if it writes, meets no other thread's writes. */
    bool is_harmless;
} tr_access;

/* What a launch's size hints can bound. They guide choices of speed, and never prove anything. */
typedef enum {
    TR_TRIPS,     /* The loop's iterations. */
    TR_SPACE,     /* Those of all the axes of its parallel loop. */
    TR_SUM_TERMS, /* Of each sum, if the loop is the outermost of a matrix product. */
    TR_OPERAND,   /* The elements of that product's larger operand. */
    TR_MEASURES
} tr_measure;

enum { TR_SHORT_LIMIT = 6 }; /* With fewer trips, most lanes of even a narrow vector would idle. */

typedef struct {
    int below[TR_MEASURES]; /* 0 if there is no hint. */
    int least_results;      /* The elements of a product's result. */
} tr_size_hints;

/* A loop's part in the mapping to a GPU's threads, with the file that decides it. */
typedef struct {
    bool is_chunk;        /* lower/chunks.c: it is one of the pieces of a long reduction. */
    bool takes_blocks;    /* schedule/teams.c: each of its iterations has a whole block. */
    bool is_team;         /* Within such an iteration, the block's threads share this loop, */
    bool updates_meet;    /* and they may update one element. */
    bool ends_on_failure; /* gpu/map.c: a thread that fails goes on from its end. */
} tr_gpu_plan;

enum { TR_SPANNED_ARRAYS = 256 };
enum { TR_ANY_LANES = -1, TR_ONE_PART = -1 };

typedef struct {
    /* What it means. */
    const char *name; /* Of its variable. */
    int id;           /* Of the source loop, in order of appearance; 0 for a loop of ours. */
    int increment;    /* Positive. */
    int number;       /* Among the loops with its name; 0 if a schedule cannot name it. */
    int max_threads, block_dim;
    bool parallel;    /* Threads may share its iterations. */
    bool joined;      /* A further axis of the parallel loop whose only node it is. */
    bool is_share;    /* Its bounds are those of one thread's share of a task. */
    bool is_simt;     /* It is over the blocks, or a block's threads, of a loop with ti.simt. */
    bool independent; /* Its iterations may run in any order. */
    bool may_meet;    /* It is in a parallel loop whose iterations some data could make meet. */
    bool waits;       /* An iteration may wait for another, so they cannot run in lockstep. */
    bool has_scratch; /* Its iterations take turns with a scratch array. */
    bool ordered;     /* Its float reductions may not be regrouped. */
    const struct tr_meeting *meeting; /* Or NULL. In a variant: why this call has made it serial. */

    /* What is known of its bounds. */
    bool bounded;    /* It cannot run for long, so it need not poll. */
    bool is_counted; /* The axes of its source loop have under 2**31 iterations in all. */
    int most_trips;  /* If it is known to have about this many iterations, and no more; else 0. */
    int same_end;    /* If not 0, loops with the same one end at the same value. */
    /* For the first TR_SPANNED_ARRAYS buffers, the axes whose extent is this loop's end; or NULL. */
    uint16_t *spans;
    tr_size_hints size;

    /* How it is to run. */
    struct tr_directions *directions; /* A schedule's record; see schedule/rewrite.h. */
    int asked_lanes, asked_parts;     /* 0 if the schedule leaves that open. */
    struct tr_vector_plan *plan;      /* On a CPU, or NULL; see vector/vectorise.h. */
    tr_gpu_plan gpu;
} tr_loop;

typedef enum {
    TR_LOCAL,
    TR_ARGUMENT, /* Of an inlined function. */
    TR_MEETING,  /* Where the values of several branches meet; it takes their promoted type. */
    TR_LONG_SUM, /* An f64 sum of f32 terms, short runs of which may be added up in f32. */
} tr_role;

typedef struct {
    tr_wide integer;
    double real;
    enum { TR_BOOL_LITERAL, TR_INT_LITERAL, TR_FLOAT_LITERAL } kind;
    bool is_hidden; /* It is the start of a tr_hidden. */
} tr_literal;

/* What a MARK tells a derivative. No instance has one; see autodiff/marks.c. */
typedef enum {
    TR_STOPS_ARRAY,   /* (): each load of the buffer in this block is a constant. */
    TR_NO_SLOPE,      /* (value) */
    TR_HELD,          /* (value): a constant for the present derivative only. */
    TR_SEEDED,        /* (parameter): its slope is in the buffer. */
    TR_TANGENT,       /* (value): zero, with the slope of that value. A rule takes it. */
    TR_RULED,         /* (value, what a rule gives): the first, with the slope of the second. */
    TR_UNKNOWN_SLOPE, /* (value, what it depends on) */
} tr_mark;

struct tr_node {
    tr_kind kind;
    tr_op op;
    tr_type type; /* Of its value, or of its variable. */
    int lanes;    /* Of its value or of what it stores; 1 for a scalar. */
    int id;       /* Unique in the kernel, and below ir->node_count. */
    int count;
    tr_node **in;
    const tr_span *at;
    tr_block *block;
    tr_node *previous, *next;
    tr_block body, other;
    union {
        tr_bits bits;
        int index;
        bool is_rare; /* Of an IF: its body seldom runs. */
        struct {
            tr_node *target;
            /* Until the first pass, an i32 may choose among so many variables from `target` on. */
            tr_node *position;
            int positions;
        };
        tr_access access;
        tr_loop loop;
        const tr_literal *literal;
        struct {
            tr_mark is;
            const tr_buffer *buffer;
        } mark;
        struct {
            const char *name;
            int slot;
        } param;
        struct {
            const char *name;
            tr_role role;
            tr_node *typed_with; /* Until typing: the first component of its vector, or NULL. */
        } var;
    };
    int uses;   /* As an operand. Right after tr_simplify. */
    void *note; /* For the current pass, which must set it before it reads it. */
};

/* What a site tells the race finder. An access gives its indices, and then any value stored. */
typedef struct {
    enum { TR_PROBE_LOOP, TR_PROBE_ITERATION, TR_PROBE_READ, TR_PROBE_STORE, TR_PROBE_UPDATE } kind;
    const tr_span *at;
    const tr_buffer *buffer;
    int group;
    tr_reducer reducer; /* Of an update that commutes with its like. */
} tr_probe;

/* A line of the report that `explain` gives. */
typedef struct {
    int loop;
    const tr_span *at; /* Of the access that it is about, if any. */
    const char *text;
} tr_remark;

typedef struct tr_ir {
    tr_ctx *cx;
    const char *name;
    tr_options options;
    tr_type index_type;
    tr_level level;
    tr_block body;
    int node_count, slot_count;
    TR_LIST(tr_node *) params; /* The scalar ones. */
    tr_node *random_key;       /* One of those, if the kernel draws random numbers. */
    TR_LIST(tr_buffer *) buffers;
    TR_LIST(tr_site) sites;
    TR_LIST(tr_probe) probes; /* For the sites from `first_probe_site` on. */
    int first_probe_site;
    TR_LIST(const tr_span *) loops; /* By id - 1. */
    TR_LIST(tr_remark) remarks;
    TR_LIST(tr_task *) tasks;
    const tr_node *
        *task_threads;      /* On a GPU, how many each could keep busy, if the host can tell. */
    const int *block_sizes; /* By task, or NULL: those chosen once registers were counted, or 0. */
    struct tr_shader_goal *shader; /* For WebGPU; see shader/shader.h. */
    const tr_layout *layouts; /* By buffer. NULL until the kernel is specialised for a launch. */
    const struct tr_schedule *schedule; /* The user's, or NULL. */
    bool may_wrap;    /* An index or a bound may overflow unseen, so no steps are safe to take. */
    bool has_simt;    /* Some of its loops have been cut at barriers. */
    bool is_derived;  /* It was made from the IR of another instance. */
    bool awaits_cuts; /* They are yet to be, so each access must keep a check of its own. */
    bool awaits_schedule;        /* Its steps have yet to be taken. */
    const char *automatic_steps; /* Those that the automatic scheduler took, or NULL. */
    tr_scratch_plan scratch;
    const struct tr_ir *to_interpret; /* If not NULL, the interpreter runs this instead. */
} tr_ir;

extern const struct tr_kind_info {
    const char *name, *levels;
    unsigned flags;
} tr_kinds[];

static inline const tr_target_info *tr_target_of(const tr_ir *ir) {
    return &tr_targets[ir->options.arch];
}
static inline bool tr_has_blocks(const tr_ir *ir) { return tr_target_of(ir)->has_blocks; }
static inline bool tr_has_vectors(const tr_ir *ir) { return tr_target_of(ir)->has_vectors; }
static inline bool tr_has(const tr_node *n, unsigned flags) {
    return tr_kinds[n->kind].flags & flags;
}
static inline bool tr_is_access(const tr_node *n) { return tr_has(n, TR_READS | TR_WRITES); }

/* A store, or an update that no other thread shares and whose old value nothing uses. */
static inline bool tr_acts_as_store(const tr_node *n) {
    return n->kind == TR_STORE || (n->kind == TR_ATOMIC && n->access.exclusive && !n->uses);
}
static inline bool tr_is_op(const tr_node *n, tr_op op) { return n->kind == TR_OP && n->op == op; }
static inline bool tr_assigns(const tr_node *n) {
    return n->kind == TR_SET || n->kind == TR_UPDATE;
}
static inline bool tr_has_target(const tr_node *n) {
    return tr_assigns(n) || n->kind == TR_GET || n->kind == TR_EXIT;
}
static inline bool tr_is_parallel(const tr_node *n) {
    return n->kind == TR_FOR && n->loop.parallel && !n->loop.joined;
}
/* For ti.simt. The default is Taichi's. */
static inline int tr_threads_of_block(const tr_node *loop) {
    return loop->loop.block_dim ? loop->loop.block_dim : 128;
}
static inline bool tr_is_below(const tr_node *loop, tr_measure measure, int limit) {
    return loop->loop.size.below[measure] && loop->loop.size.below[measure] <= limit;
}
static inline bool tr_is_short(const tr_node *loop) {
    return tr_is_below(loop, TR_TRIPS, TR_SHORT_LIMIT);
}
/* The only hint on a space is that it is too small to fill the GPU at hand. */
static inline bool tr_leaves_gpu_idle(const tr_node *n) { return n->loop.size.below[TR_SPACE]; }
static inline tr_node *tr_parent(const tr_node *n) { return n->block ? n->block->owner : NULL; }
static inline const tr_layout *tr_layout_of(const tr_ir *ir, const tr_node *access) {
    return &ir->layouts[access->access.buffer->index];
}

/* The size of the smallest block with so many threads, or of the largest. */
int tr_whole_warps(const tr_ir *ir, int64_t threads);

/* Constants are the same if their values are; other nodes only if they are one node. */
bool tr_same(const tr_node *a, const tr_node *b);
bool tr_same_indices(const tr_node *access, const tr_node *other);

/* The value of a constant, a parameter or an extent. */
tr_bits tr_given_value(const tr_node *n, const tr_bits *slots);

/* What a STORE, ATOMIC, SET or UPDATE is given. */
tr_node *tr_operand_value(const tr_node *n);
bool tr_is_int(const tr_node *n, int64_t value);
/* Kinds of REPORT. Only after an assertion may an access be proved in range by having passed. */
bool tr_prints(const tr_ir *ir, const tr_node *n);
bool tr_fails(const tr_ir *ir, const tr_node *n);
int tr_warns(const tr_ir *ir, const tr_node *n); /* The site's number, if so. A BOUNDS may too. */
const char *tr_report_verb(const tr_ir *ir, const tr_node *n);
bool tr_fails_assertion(const tr_ir *ir, const tr_node *n);
bool tr_is_plain_failure(const tr_ir *ir, const tr_node *n); /* An IF around one with no values. */

/* Whether `n` is `outer`, or lies somewhere in its blocks. */
bool tr_within(const tr_node *n, const tr_node *outer);

/* The nearest FOR or LOOP around a node, within its task; or NULL. */
tr_node *tr_loop_around(const tr_node *n);

/* The TASK around a node, or NULL; and its description. */
tr_node *tr_enclosing_task(const tr_node *n);
tr_task *tr_task_of(const tr_ir *ir, const tr_node *n);

/* Drops what was known of a loop's end, once that has changed. */
void tr_forget_end(tr_node *loop);
tr_node *tr_last_loop_in(const tr_node *n); /* The FOR that ends its body, or NULL. */
/* The next axis of a parallel loop, or NULL; and the last one. */
tr_node *tr_joined_loop(const tr_node *loop);
tr_node *tr_innermost_axis(tr_node *loop);

/* TR_EACH visits one block; TR_EACH_INSIDE goes into nested blocks too, in program order. Both let
 * the body insert nodes before `n` and replace `n`, but not unlink it. */
#define TR_EACH(n, block) for (tr_node *n = (block)->first; n; n = n->next)
#define TR_EACH_INSIDE(n, block) for (tr_node *n = (block)->first; n; n = tr_following(n, block))
tr_node *tr_following(const tr_node *n, const tr_block *root);

/* Whether any node inside has this kind, or any of these flags. */
bool tr_contains(const tr_block *block, tr_kind kind);
bool tr_contains_any(const tr_block *block, unsigned flags);

/* Whether control can leave `n` for a BLOCK around it. */
bool tr_escapes(const tr_node *n);

/* Whether nothing in the kernel can write its memory. */
bool tr_is_constant_array(const tr_ir *ir, const tr_buffer *buffer);

tr_node *tr_add_param(tr_ir *ir, const char *name, tr_type type);
tr_buffer *tr_add_buffer(tr_ir *ir, const char *name, tr_type type, int rank, bool is_argument);
/* One that the launch does not describe. */
tr_buffer *tr_add_own_buffer(tr_ir *ir, const char *name, tr_type type, int rank, tr_layout layout);
tr_buffer *tr_add_shared_scalar(tr_ir *ir, const char *name, tr_type type);
tr_buffer *tr_add_stack_buffer(tr_ir *ir, const char *name, tr_type type, int extent);
tr_buffer *tr_add_scratch_buffer(tr_ir *ir, const char *name, tr_type type, int rank);
/* One that the launch describes in slots after the arguments'. */
tr_buffer *tr_add_placed_buffer(tr_ir *ir, const char *name, tr_type type, int rank,
                                tr_layout layout);
int tr_add_site(tr_ir *ir, tr_site site);
const char *tr_advice_on_range(bool warns); /* The end of the message on an index out of range. */

/* Adds to the report on the source loop that is, or is nearest around, `n`. */
void tr_add_remark(tr_ir *ir, const tr_node *n, const char *format, ...) TR_PRINTF(3);

/* A copy that passes can change, in the arena of `cx`. It shares what they never change. */
tr_ir *tr_clone_ir(tr_ctx *cx, const tr_ir *ir);

void tr_simplify(tr_ir *ir);
void tr_remove_dead(tr_ir *ir);
void tr_verify(const tr_ir *ir, const char *after);
const char *tr_print_ir(tr_ctx *cx, const tr_ir *ir);

/* Runs typed IR that has not been lowered, one iteration after another. */
void tr_interpret(const tr_ir *ir, tr_run *run);
