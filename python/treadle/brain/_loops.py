# mypy: ignore-errors
"""The three loops behind every operator, in the kernel language.

A matrix ties three arrays together: its weights, an array along its rows and one along its
columns. Each loop takes two of them and adds into the third. `form` says which layout the matrix
has, and which operand holds events. A last axis beyond the matrix's is a batch.
"""

import treadle as ti

DATA, ROWS, COLUMNS = range(3)

# With fewer events than one to a vector, it is cheaper to walk the row once for each.
BATCH_PER_EVENT = 16


@ti.func
def times(form: ti.template(), side: ti.template(), x, factor):
    """An event counts as 1, whatever its size."""
    if ti.static(form.events == side):
        return ti.select(x != 0, factor, 0)
    else:
        return x * factor


@ti.func
def counts(form: ti.template(), side: ti.template(), x):
    return x != 0 if ti.static(form.events == side) else True


@ti.func
def pull(entry, column, form: ti.template(), data, columns, dtype: ti.template()):
    x, term = columns[column], dtype(0)
    if counts(form, COLUMNS, x):
        term = dtype(form.layout.weight(data, entry))
        if ti.static(form.events != COLUMNS):
            term *= dtype(x)
    return term


@ti.func
def pull_batch(entry, column, form: ti.template(), data, columns, rows, row):
    weight = rows.dtype(form.layout.weight(data, entry))
    for b in range(rows.shape[1]):
        rows[row, b] += times(form, COLUMNS, columns[(*column, b)], weight)
    return 0


@ti.func
def gather(form: ti.template(), data, columns, given, rows):
    layout = ti.static(form.layout)
    index, width = layout.prepare(given), columns.shape[0]
    for run in range(layout.count_runs(index, rows.shape[0])):
        row = layout.row_of(index, run)
        if ti.static(rows.ndim == 1):
            rows[row] += layout.walk(index, run, width, pull, (form, data, columns, rows.dtype))
        else:
            layout.walk(index, run, width, pull_batch, (form, data, columns, rows, row))


@ti.func
def push(entry, column, form: ti.template(), data, x, columns, before, after):
    weight = columns.dtype(form.layout.weight(data, entry))
    columns[(*before, *column, *after)] += weight if ti.static(form.events == ROWS) else weight * x
    return 0


@ti.func
def push_batch(entry, column, form: ti.template(), data, rows, row, columns):
    weight = columns.dtype(form.layout.weight(data, entry))
    for b in range(rows.shape[1]):
        columns[(*column, b)] += times(form, ROWS, rows[row, b], weight)
    return 0


@ti.func
def scatter_batch(form: ti.template(), index, run, row, data, rows, columns):
    batch, width = rows.shape[1], columns.shape[0]
    active = batch
    if ti.static(form.events == ROWS):
        active = 0
        for b in range(batch):
            active += ti.i32(rows[row, b] != 0)
        if 0 < active * BATCH_PER_EVENT < batch:
            for b in range(batch):
                if rows[row, b] != 0:
                    form.layout.walk(index, run, width, push, (form, data, 1, columns, (), (b,)))
    if active * BATCH_PER_EVENT >= batch:
        form.layout.walk(index, run, width, push_batch, (form, data, rows, row, columns))


@ti.func
def scatter(form: ti.template(), data, rows, given, columns):
    layout = ti.static(form.layout)
    index, width = layout.prepare(given), columns.shape[ti.static(1 if form.spread else 0)]
    for run in range(layout.count_runs(index, rows.shape[0])):
        row = layout.row_of(index, run)
        if ti.static(rows.ndim == 2):
            scatter_batch(form, index, run, row, data, rows, columns)
        elif counts(form, ROWS, rows[row]):
            before = (row,) if ti.static(form.spread) else ()
            layout.walk(index, run, width, push, (form, data, rows[row], columns, before, ()))


@ti.func
def pair(entry, column, form: ti.template(), x, columns, before, data, bounds):
    y = columns[(*before, *column)]
    if counts(form, COLUMNS, y):
        amount = data.dtype(1 if ti.static(form.events == COLUMNS) else y)
        if ti.static(form.events != ROWS):
            amount *= x
        if ti.static(form.bounded):
            low, high = bounds
            weight = data[entry] + amount  # Unlike min and max, these leave a NaN as it is.
            data[entry] = ti.select(weight < low, low, ti.select(weight > high, high, weight))
        else:
            form.layout.add_to_weight(data, entry, amount)
    return 0


@ti.func
def pair_batch(entry, column, form: ti.template(), rows, row, columns, data):
    amount = data.dtype(0)
    for b in range(rows.shape[1]):
        x, y = rows[row, b], columns[(*column, b)]
        amount += (
            times(form, ROWS, x, y)
            if ti.static(form.events == ROWS)
            else times(form, COLUMNS, y, x)
        )
    form.layout.add_to_weight(data, entry, amount)
    return 0


@ti.func
def correlate(form: ti.template(), rows, columns, given, data):
    """The outer product at the matrix's entries: a gradient of the weights, or a learning rule."""
    layout = ti.static(form.layout)
    index, width = layout.prepare(given), columns.shape[ti.static(1 if form.spread else 0)]
    bounds = (given[-1][0], given[-1][1]) if ti.static(form.bounded) else ()
    for run in range(layout.count_runs(index, rows.shape[0])):
        row = layout.row_of(index, run)
        if ti.static(rows.ndim == 2):
            layout.walk(index, run, width, pair_batch, (form, rows, row, columns, data))
        elif counts(form, ROWS, rows[row]):
            before = (row,) if ti.static(form.spread) else ()
            layout.walk(index, run, width, pair, (form, rows[row], columns, before, data, bounds))
