/* What ti.ad.Tape records, and how it goes back.
 *
 * The tape is an undo log. Each array has the set of elements that some adjoint still needs, and a
 * write that meets them is saved first. Going back, each entry's adjoint runs and its writes are
 * undone. At the end the arrays get back the values that the last entry left.
 *
 * Once the saved values take a share of the limit, a checkpoint begins. It holds the old contents of
 * whatever is overwritten from then on. If the limit is reached, the values that were saved since then
 * are dropped, and the way back repeats those entries from the checkpoint; see tape_reversal.c.
 *
 * A function here that fails abandons the attempt on `cx`, with a Python exception set unless the
 * arena ran out of memory. */
#pragma once

#include "boxes.h"
#include "launch.h"

/* Who may still read an element. */
typedef enum { TR_FOR_ADJOINT, TR_FOR_RULE, TR_FOR_REPLAY, TR_READERS } tr_reader;

/* Memory for saved elements. */
typedef struct {
    PyObject *owner;
    char *data;
    int64_t bytes;
    bool on_device;
} tr_tape_piece;

/* One view of memory: an address, a shape and strides. */
typedef struct tr_taped_array {
    tr_arg arg;
    tr_bits slots[1 + 2 * TR_MAX_RANK];     /* Its shape and strides lie here. */
    TR_LIST(struct tr_taped_array *) views; /* Those that may overlap it, and first itself. */
    PyObject *source, *gradient; /* What a kernel was last given for it, and the partner of that. */
    tr_box_set needed[TR_READERS];
    tr_box_set in_checkpoint, in_finals;
    bool was_needed, was_read_since_checkpoint;
    /* The numbers of the rules from which on it is protected from them, and is not, in turn. It is
     * once an adjoint needs it, until a function that has a rule writes it. */
    TR_LIST(int) protection;
    PyObject *sparse; /* If it is a sparse field, its storage, which saves and restores it. */
    bool is_gradient; /* The way back computes it, so it is never restored. */
    /* Other libraries may write an open array unseen. Comparing the needed part of it with a shadow
     * copy shows that. */
    bool is_open;
    tr_box watched;
    tr_tape_piece shadow;
} tr_taped_array;

/* A box of an array, and perhaps a copy of its elements. */
typedef struct {
    tr_taped_array *array;
    tr_box box;
    bool is_undone;  /* Its old contents are needed on the way back. */
    bool before;     /* Even by the adjoint of the entry that wrote it. */
    bool is_uniform; /* All elements were equal, so the piece holds only one. */
    tr_tape_piece piece;
} tr_saved;

typedef TR_LIST(tr_saved) tr_saved_list;

typedef struct {
    tr_launch_object *launch; /* NULL unless it is a call of a kernel. */
    PyObject *adjoint;        /* Anything callable, or NULL. */
    tr_saved *writes;
    int write_count;
    tr_saved *values; /* What a write by Python code left, if it may have to be repeated. */
} tr_tape_entry;

/* What an entry does with one array. A box that it lacks is NULL. */
typedef struct {
    tr_taped_array *array;
    const tr_box *reads, *writes;
    bool accumulates;    /* What it writes depends on what was there. */
    const tr_box *needs; /* What its adjoint reads. */
    bool needs_before;   /* As that was before the entry, and not as the entry left it. */
} tr_array_use;

typedef struct {
    uint64_t first, end;
    TR_LIST(tr_taped_array *) arrays;
} tr_array_group;

typedef struct {
    tr_ctx cx;
    PyObject *kept;                 /* A list of all objects that the rest points to. */
    TR_LIST(tr_array_group) groups; /* By address. They lie apart. */
    TR_LIST(tr_tape_entry) entries;
    TR_LIST(tr_saved_list *) owned; /* All lists that may hold pieces, but for those of entries. */
    tr_saved_list *checkpoint;      /* NULL until it begins. */
    int checkpoint_start;           /* Its first entry. */
    bool is_thinned;                /* The entries since then hold no saved values. */
    tr_saved_list finals;           /* All that the way back may change. */
    PyObject *constants;            /* By declaration, the places that are never differentiated. */
    int rule_count;
    bool has_half_an_entry; /* A call failed, perhaps after some of its writes. */
    int64_t final_bytes, held, most_held, limit;
    struct {
        int room;
        tr_footprint *footprints;
        tr_taped_array **arrays;
        PyObject **gradients;
        tr_array_use *uses;
    } lists; /* For the call that is being recorded. */
} tr_tape;

/* ---- tape_copies.c ---- */

tr_tape_piece tr_take_piece(tr_tape *t, int64_t bytes, bool on_device);
void tr_return_piece(tr_tape *t, tr_tape_piece *piece);
int64_t tr_bytes_in(const tr_taped_array *array, const tr_box *box);
tr_elements tr_live_elements(const tr_taped_array *array, const tr_box *box);

/* Where `part` lies, if `data` holds all of `whole` without gaps. */
tr_elements tr_packed_elements(const tr_taped_array *array, char *data, const tr_box *whole,
                               const tr_box *part);
void tr_copy_box(tr_tape *t, const tr_taped_array *array, const tr_box *box, tr_elements to,
                 tr_elements from);
bool tr_box_differs(tr_tape *t, const tr_taped_array *array, const tr_box *box, tr_elements a,
                    tr_elements b);

/* `from` is NULL for the array's own elements. */
void tr_save(tr_tape *t, tr_saved *saved, const tr_elements *from);
void tr_restore(tr_tape *t, const tr_saved *saved);

/* ---- tape_arrays.c ---- */

/* `object` keeps the memory alive. The array must not be empty. */
tr_taped_array *tr_taped_array_for(tr_tape *t, PyObject *object, const tr_arg *arg);
#define TR_EACH_TAPED(array, t)                                                                    \
    for (tr_array_group *group_ = (t)->groups.items;                                               \
         group_ < (t)->groups.items + (t)->groups.count; group_++)                                 \
        for (tr_taped_array **at_ = group_->arrays.items, *(array);                                \
             at_ < group_->arrays.items + group_->arrays.count && ((array) = *at_); at_++)

void tr_mark_needed(tr_tape *t, tr_taped_array *array, const tr_box *box, tr_reader reader);
bool tr_is_needed(const tr_taped_array *array, const tr_box *box, tr_reader reader);
bool tr_is_gradient(const tr_taped_array *array);
void tr_set_protected(tr_tape *t, tr_taped_array *array, bool is_protected);

/* Whether what that rule writes to this memory must be undone. It cannot fail. */
bool tr_is_protected(const tr_tape *t, const tr_arg *arg, int rule);
void tr_open_array(tr_tape *t, tr_taped_array *array);

/* The watched part of `view` that may share memory with a box of `array`, if there is one. */
bool tr_watched_part(const tr_taped_array *view, const tr_taped_array *array, const tr_box *box,
                     tr_box *part);
tr_elements tr_shadow_elements(const tr_taped_array *array, const tr_box *box);
void tr_update_shadows(tr_tape *t, const tr_taped_array *array, const tr_box *box);

/* ---- tape_recording.c ---- */

/* Returns the object, which lives as long as the tape. It takes over the reference, and fails if
 * there is none. */
PyObject *tr_keep_on_tape(tr_tape *t, PyObject *object);

/* The work of an entry is done between these two. A rule stands for the adjoint of one that is `replaced`. */
void tr_begin_entry(tr_tape *t, const tr_array_use *uses, int count, bool replaced);
void tr_end_entry(tr_tape *t, const tr_array_use *uses, int count, bool replaced,
                  tr_launch_object *launch, PyObject *adjoint);

/* Makes an entry of each change in the box that the tape did not see. */
void tr_catch_up(tr_tape *t, tr_taped_array *array, const tr_box *box);
tr_saved_list *tr_new_saved_list(tr_tape *t);
void tr_empty_tape(tr_tape *t);

/* ---- tape_reversal.c. The second must follow the first, even if that fails. ---- */
void tr_reverse_tape(tr_tape *t);
void tr_restore_finals(tr_tape *t);

/* ---- tape_calls.c ---- */

/* Runs the launch, and lends its result. Unless the call is to be differentiated, its adjoint is
 * left out. `find` gives a view of an argument's gradient, or None. */
typedef enum { TR_DIFFERENTIATED, TR_REPLACED, TR_LEFT_OUT } tr_treatment;
PyObject *tr_record_call(tr_tape *t, tr_launch_object *launch, tr_treatment treatment,
                         PyObject *find);
