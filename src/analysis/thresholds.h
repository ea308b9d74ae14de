/* What the compiler believes about speed, each figure with its reason. They only have to rank
 * the ways of running one loop nest, and to say within a factor of a few how long an iteration
 * takes. Those that act at launch, on threads and chunks, are at the top of runtime/parallel.c,
 * which exported code embeds. */
#pragma once

/* ---- Costs, in instructions. Those of operators are in ir/ops.h. ---- */
enum {
    USUAL_TRIPS = 64, /* Of a loop whose bounds are data or arguments. */
    SHORT_TRIPS = 3,  /* The middles of the ranges below TR_SHORT_LIMIT and BRIEF_LIMIT. */
    BRIEF_TRIPS = 12,
    WHILE_TRIPS = 16,
    LOAD_COST = 2, /* With its address. */
    STORE_COST = 3,
    UPDATE_COST = 5,
    ATOMIC_COST = 60, /* A locked instruction takes some 20 cycles even when nothing contends. */
    BRANCH_COST = 4,  /* A compare and a jump, mispredicted now and then. */
    VECTOR_ACCESS =
        6,         /* A vector is a whole cache line, which seldom comes from the first level. */
    LANE_LOAD = 2, /* A gather is no faster than separate loads. */
    LANE_STORE = 4,
    LANE_UPDATE = 6,
    LANE_DIVISION = 10, /* No machine divides vectors of 64-bit integers. */
    PAGE_COST = 3,      /* A permute, a test and a blend. */
    REDUCE_COST = 10,   /* Folding the lanes of a vector. */
    INSTRUCTIONS_PER_NANOSECOND = 10,
};

/* ---- Sizes that get code of their own; see hints.c ---- */
enum {
    SINGLE_LIMIT = 2, /* A side of a product that is one row or column has no loads to share. */
    BRIEF_LIMIT = 24, /* Below this, a vector loop is mostly its start and its end. */
    SLIM_TRIPS = 32,  /* So few leave half the lanes idle if several vectors run together. */
    MODEST_OPERAND = 384 * 384, /* Elements. Copying panels of a larger one pays. */
    DEEP_PRODUCT = 1 << 16,     /* Terms. A panel of these takes 8 MB. */
    BROAD_PRODUCT = 128 * 128,  /* Elements. */
    NARROW_ROW = 32,            /* Starting each such row would cost more than its elements do. */
    MODEST_ROW = 10000,         /* A strip of longer ones would not stay in the cache. */
};

/* ---- Scatters that get interleaved copies; see vector/cells.c ---- */
enum {
    UPDATES_PER_ELEMENT = 2, /* Each saves about what filling and merging an element costs. */
    MOST_CROWDED = 1 << 24,  /* Elements. Their copy takes 64 MB or more, even on one thread. */
};

/* ---- Sizes that get code of their own on a GPU ---- */
enum {
    LONG_SUM = 1024,         /* A thread adds up so many terms in the time of a few launches. */
    CACHED_ON_GPU = 1 << 15, /* Elements that a processor's own cache holds as they are. */
    GATHERS_PER_ELEMENT = 8, /* These repay the filling of a table of bits, */
    GATHERS_PER_LAUNCH = 1 << 21, /* and these the launch that does it. */
    MOST_TABULATED = 1 << 26,     /* Elements. Their table takes 8 MB. */
};

/* ---- Choosing a loop's vectors. A size is a count of nodes. ---- */
enum {
    LOOP_COST = 2,
    VECTOR_SETUP = 16, /* The tail's mask, and folding accumulators. */
    MAX_PARTS = 4,     /* Two vector units with a latency of up to four cycles each. */
    SMALL_BODY = 40,   /* A longer body has enough independent work of its own. */
    LARGE_BODY = 60,   /* A second, unmasked copy would add more to compiling than it saves. */
    HUGE_BODY = 400,
    MIN_LONG_TRIPS = 64, /* For a loop to be worth scanning or buffering. */
    /* A small body around a gather or a scatter goes at the pace of the separate accesses. Wider
     * vectors only lengthen its tail, and a masked gather is slower than scalar code. */
    SIZE_PER_GATHER = 12,
    GATHER_LANES = 8,
    MASKED_MOVE_BITS = 256, /* From AVX on, one instruction loads some of the words of a vector. */
    ACTIVE_SHARE = 10, /* One iteration in this many is taken to pass a test like `if spike[i]`. */
    MAX_LOCAL_ELEMENTS =
        512, /* For all lanes, they fill the first cache and 128 KB of stack at most. */
    COLUMNS_PER_THREAD = 128, /* With fewer, threads fight over the cache lines that they share. */
    CHEAP_ARM = 24, /* A costlier arm repays a branch that skips it when no lane wants it. */
};

/* ---- Reshaping loops ---- */
enum {
    TERMS_PER_LANE = 16,    /* As many as NumPy's pairwise sum adds in a row. */
    MIN_PEELED_VECTORS = 8, /* Below this, the extra masked gang costs more than split lines do. */
    MIN_PEELED_BY_SLOW_MASKS = 64, /* Before AVX-512, such a gang takes some 25 cycles. */
    ROWS_TOGETHER = 8,             /* The hardware prefetcher follows this many rows at once. */
    STRIP_COLUMNS = 4096,   /* Runs of several pages, whose totals stay in the first cache. */
    MAX_SAVED = 4,          /* Variables that a strip keeps on the stack, each of up to 32 KB. */
    FEW_TRIPS = 5,          /* They would leave most lanes of even a narrow vector idle. */
    UNROLLED_SIZE = 800,    /* Some 10 ms of compiling. */
    SHORTEST_TILED_ROW = 8, /* A whole tile is transposed, however little of it is used. */
    SHORTEST_PERIOD = 32,   /* Finding a piece's bounds costs about as much as two gathers. */
};

/* ---- Sweeping a grid ---- */
enum {
    SWEPT_SIZE = 1000, /* A sweep has two copies of its body, and takes some 50 ms at this size. */
    /* Loading at the cell itself, which is the place most likely to be aligned, takes a second
     * register for each row. That pays for this many rows. */
    FEW_WINDOWS = 2,
    MIN_EDGE_VECTORS = 3,   /* Those that the two ends may need. Inner gangs come only on top. */
    BAND_BYTES = 512 << 10, /* Half of the second cache, on the machines that have masks. */
    MIN_BAND_ROWS = 16,     /* The rows beside a band are read again for the next. */
    BYTES_AHEAD = 4096,     /* What a core reads while it waits for memory once. */
    BYTES_AHEAD_IN_BAND = 1024, /* In each of its rows. 512 is a tenth slower. */
};
