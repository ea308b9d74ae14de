/* What the automatic rules share. A rule looks at the IR, proposes steps as text, and has them
 * tried on a copy. So a rule only has to judge speed: an illegal step is refused like a user's. */
#pragma once

#include "analysis/products.h"
#include "autoschedule/autoschedule.h"
#include "loops/loops.h"
#include "schedule/rewrite.h"

typedef struct {
    tr_ir *ir;
    const tr_machine *machine;
    bool *is_users; /* By a loop's id. */
    tr_text taken, proposed;
    /* Each decision is a knob, numbered in the order of asking. At most one is turned. */
    TR_LIST(int) positions; /* How many each has. */
    int turned_knob, position;
    bool is_listing;
    int nodes_tried; /* In all the copies so far. */
} tr_planner;

/* ---- planner.c ---- */

/* Which of `count` ways to go. 0 is the default. */
int tr_knob(tr_planner *p, int count);
#define TR_CHOOSE(p, ways) ((ways)[tr_knob(p, TR_COUNT(ways))])

/* Adds to the text of the next attempt. */
void tr_propose(tr_planner *p, const char *format, ...) TR_PRINTF(2);

/* Takes all the proposed steps, or none. `is_good`, which may be NULL, sees their result first. */
bool tr_try_proposal(tr_planner *p, bool (*is_good)(const tr_ir *ir));

/* As words of a step. `ending` names a piece that steps will make of the loop, such as "_outer". */
const char *tr_loop_word(const tr_planner *p, const tr_node *loop, const char *ending);
const char *tr_array_word(const tr_planner *p, const tr_buffer *array);

/* ---- survey.c ---- */

/* Loops that are each all of the one before's body, and that count elements and not terms. */
typedef struct {
    tr_node *loops[TR_MAX_RANK];
    int count;
} tr_axes;

/* Whether it is an outermost parallel loop whose shape neither the user nor a rule has settled. */
bool tr_is_open_nest(const tr_planner *p, const tr_node *n);
tr_nodes tr_open_nests(const tr_planner *p);

tr_axes tr_axes_of(tr_node *nest);

/* Whether successive iterations make this access to adjacent elements. */
bool tr_is_adjacent_along(const tr_ir *ir, const tr_node *access, const tr_node *loop);

/* The one of them along which the nest writes adjacent elements, or else the last. */
int tr_adjacent_axis(const tr_ir *ir, const tr_axes *axes);

/* Whether it has no check, print, early end or `while`, which would tell one order from another. */
bool tr_runs_quietly(const tr_node *nest);

/* The declarations of the scratch arrays that are outside all loops. */
tr_nodes tr_shared_scratch(const tr_ir *ir);

/* The nest that writes such an array, if it is open and quiet, and only fills scratch; else NULL. */
tr_node *tr_movable_producer(const tr_planner *p, const tr_node *declaration);

bool tr_has_few_trips(tr_node *loop);

/* Of one node, or of one iteration, in instructions. */
double tr_work_of(const tr_node *n);
double tr_work_in(const tr_block *block);

/* ---- gpu_tiles.c ---- */

/* Gives the pieces of two split axes to blocks and threads, and the other axes to blocks. `down`
 * ends the name of the piece for threadIdx.y. */
void tr_propose_binding(tr_planner *p, tr_node *const *axes, int count, const tr_node *rows,
                        const tr_node *columns, const char *down);

/* A tile of no fixed shape would be in global memory, and gain nothing. */
bool tr_has_only_fixed_tiles(const tr_ir *ir);

/* ---- The rules, in the order in which they run ---- */

void tr_inline_cheap_producers(tr_planner *p);
void tr_tile_products(tr_planner *p);
void tr_merge_neighbours(tr_planner *p, bool with_producers);
void tr_tile_pipelines(tr_planner *p);
void tr_tile_transposes(tr_planner *p);
void tr_jam_stencil_rows(tr_planner *p);
void tr_jam_row_sums(tr_planner *p);

/* These do nothing by default, and only have knobs. The second adds to a proposal. */
void tr_vary_plain_nests(tr_planner *p);
void tr_vary_block(tr_planner *p, const tr_node *nest);
