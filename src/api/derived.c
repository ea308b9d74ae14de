#include "api/derived.h"

#include "runtime/local.h"

static const struct form {
    const char *name, *partner;
    tr_mode mode;
    tr_state state;
} forms[] = {{"grad", "grad", TR_REVERSE, TR_STATE_AFTER},
             {"grad_from_inputs", "grad", TR_REVERSE, TR_STATE_BEFORE},
             {"dual", "dual", TR_FORWARD}};

/* ---- Names ---- */

static const char *read_word(tr_ctx *cx, const char **text) {
    *text += strspn(*text, " ");
    size_t length = strcspn(*text, ".,() ");
    const char *word = tr_copy_text(cx, *text, length);
    *text += length + strspn(*text + length, " ");
    return word;
}

static bool accept(const char **text, char mark) {
    bool is_there = **text == mark;
    *text += is_there;
    return is_there;
}

static const struct form *read_form(tr_ctx *cx, const char **text) {
    const char *name = accept(text, '.') ? read_word(cx, text) : "";
    for (int i = 0; i < TR_COUNT(forms); i++)
        if (strcmp(forms[i].name, name) == 0) return &forms[i];
    tr_fail_with(cx, TR_VALUE_ERROR,
                 "a kernel's name can go on only with .grad, .grad_from_inputs or .dual");
}

static void read_paired(tr_ctx *cx, const tr_declaration *primal, const char **text,
                        bool *is_paired) {
    do {
        const char *name = read_word(cx, text);
        int i = 0;
        while (i < primal->param_count && strcmp(primal->params[i].name, name) != 0) i++;
        if (i == primal->param_count)
            tr_fail_with(cx, TR_VALUE_ERROR, "%s() has no parameter '%s'", primal->name, name);
        is_paired[i] = true;
    } while (accept(text, ','));
    if (!accept(text, ')'))
        tr_fail_with(cx, TR_VALUE_ERROR, "a list of parameters must end in ')'");
}

static void pair_float_arrays(tr_ctx *cx, const tr_declaration *primal, bool *is_paired) {
    for (int i = 0; i < primal->param_count; i++) {
        const tr_param *param = &primal->params[i];
        if (!param->type)
            tr_fail_with(
                cx, TR_VALUE_ERROR,
                "%s(): '%s' states no dtype, so list the parameters to differentiate, as in "
                "%s.grad(%s)",
                primal->name, param->name, primal->name, param->name);
        is_paired[i] = param->kind == TR_ARRAY_PARAM && tr_is_float(param->type);
    }
}

static const tr_declaration *declare(tr_ctx *cx, const tr_derived_kernel *kernel,
                                     const struct form *form) {
    const tr_declaration *primal = kernel->primal;
    tr_declaration *own = tr_copy(cx, primal, sizeof *own);
    own->name = tr_format(cx, "%s_%s", primal->name, form->name);
    own->params = TR_NEW(cx, tr_param, 2 * primal->param_count);
    if (kernel->mode == TR_REVERSE) own->result_count = 0;
    for (int i = 0; i < primal->param_count; i++) {
        tr_param partner = own->params[i] = primal->params[i];
        if (!kernel->is_paired[i]) continue;
        if (partner.kind == TR_SCALAR_PARAM) partner.rank = 0;
        partner.kind = TR_ARRAY_PARAM;
        partner.name = tr_format(cx, "%s_%s", partner.name, form->partner);
        own->params[own->param_count++] = partner;
    }
    return own;
}

const tr_derived_kernel *tr_read_derivative(tr_ctx *cx, const tr_declaration *primal,
                                            const char **text) {
    const struct form *form = read_form(cx, text);
    tr_derived_kernel *kernel = TR_NEW(cx, tr_derived_kernel, 1);
    *kernel = (tr_derived_kernel){primal, NULL, form->mode, form->state,
                                  TR_NEW(cx, bool, primal->param_count)};
    if (accept(text, '('))
        read_paired(cx, primal, text, kernel->is_paired);
    else
        pair_float_arrays(cx, primal, kernel->is_paired);
    kernel->own = declare(cx, kernel, form);
    if (kernel->own->param_count > TR_MAX_PARAMS)
        tr_fail_with(cx, TR_VALUE_ERROR, "%s() would have more parameters than the limit of %d",
                     kernel->own->name, TR_MAX_PARAMS);
    return kernel;
}

/* ---- Instances ---- */

tr_instance *tr_instance_of_derived(const tr_derived_kernel *kernel, tr_instance *primal,
                                    const tr_arg *args, bool is_general, tr_error *error) {
    int count = kernel->primal->param_count;
    TR_LOCAL(const tr_arg *, partners, count);
    if (!partners) {
        tr_lacks_memory(error);
        return NULL;
    }
    for (int i = 0, next = count; i < count; i++)
        partners[i] = kernel->is_paired[i] ? &args[next++] : NULL;
    const tr_derivative *found = tr_find_derivative(
        primal, args, &(tr_pairing){kernel->mode, kernel->state, is_general, partners, true},
        error);
    return found ? found->instance : NULL;
}

/* It was made for arrays that lie apart from all that the primal writes, which each call must check. */
tr_instance *tr_derived_for_export(tr_ctx *cx, const tr_derived_kernel *kernel,
                                   const tr_instance *primal, const tr_instance *derived) {
    if (derived->replays_key && derived->ir->random_key)
        tr_fail_with(cx, TR_VALUE_ERROR,
                     "%s() cannot be exported, as it would not know the random "
                     "numbers of the call before",
                     kernel->own->name);
    tr_instance *view = tr_copy(cx, derived, sizeof *view);
    view->kernel = kernel->own;
    view->uses =
        tr_copy(cx, derived->uses, (size_t)derived->ir->buffers.count * sizeof *view->uses);
    for (int i = 0; i < primal->arg_count; i++)
        if (primal->places[i].buffer && primal->uses[primal->places[i].buffer->index].written)
            view->uses[derived->places[i].buffer->index].written = true;
    return view;
}
