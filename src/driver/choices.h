#pragma once

#include "driver/driver.h"

/* The text of tr_list_schedules for this call. The caller frees it. */
char *tr_show_choices(tr_instance *instance, const tr_arg *args, tr_error *error);
