/* See keyword_call.c. */
#pragma once

#include "extension.h"

extern PyTypeObject tr_keyword_call_type;
