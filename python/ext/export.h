/* See export.c. */
#pragma once

#include "extension.h"

PyObject *tr_export_from_python(PyObject *module, PyObject *args);
