/* What the text of a file says of the options, for the host that does not run it. */
#pragma once

#include "front/evaluate.h"

/* Applies the file's calls of ti.init, and returns whether that changed `options`. `ev` sees the
 * file's globals. `alias` is the name under which the file imports that function, or NULL. */
bool tr_read_settings(tr_evaluator *ev, const tr_token *tokens, const char *alias,
                      tr_options *options);
