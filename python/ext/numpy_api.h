/* NumPy's C API, whose table all files share. arguments.c fills it in. */
#pragma once

#include "extension.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL tr_numpy_api
#ifndef TR_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#define NO_IMPORT_UFUNC
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
#include <numpy/ufuncobject.h>
