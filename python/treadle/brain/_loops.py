# mypy: ignore-errors
"""The three loops behind every operator, in the kernel language.

A matrix ties three arrays together: its weights, an array along its rows and one along its
columns. Each loop takes two of them and adds into the third. `form` says which layout the matrix
has, and which operand holds events. A last axis beyond the matrix's is a batch.
"""

import treadle as ti

_treadle_constant = True  # Calls need not check that these globals are as they were.

DATA, ROWS, COLUMNS = range(3)
USUAL, SHORT_ROWS, WIDE_BATCH, ONE_THREAD = range(4)  # The manners of a form: see `_forms.fitted`.
# A walk for all of a batch costs as much as this many walks for one item, and one more for each
# so many items.
WALKS_TO_START, ITEMS_PER_WALK = 3, 32
SHORT_ROW = 8  # Entries.
COLUMNS_TOGETHER = 256  # Threads that took an item each would write to the same cache lines.


@ti.func
def counts(form: ti.template(), side: ti.template(), x):
    return x != 0 if ti.static(form.events == side) else True


@ti.func
def times(form: ti.template(), side: ti.template(), x, factor):
    """An event counts as 1, whatever its size."""
    return factor if ti.static(form.events == side) else factor * x


@ti.func
def place(form: ti.template(), row, column, item):
    """An index on the column side."""
    return (*((row,) if ti.static(form.spread) else ()), *column, *item)


@ti.func
def pull(entry, column, form: ti.template(), data, columns, item, dtype: ti.template()):
    x, term = columns[(*column, *item)], dtype(0)
    # Skipping the weight's load does not pay for a branch in scalar code, or if a batch shares it.
    if counts(form, COLUMNS, x) | ti.static(len(item) > 0 or form.manner == SHORT_ROWS):
        weight = dtype(form.layout.weight(data, entry))
        term = ti.select(counts(form, COLUMNS, x), times(form, COLUMNS, x, weight), 0)
    return term


@ti.func
def gather_run(form: ti.template(), index, run, item, data, columns, rows):
    arguments = form, data, columns, item, rows.dtype
    total = form.layout.walk(index, run, columns.shape[0], pull, arguments)
    rows[(form.layout.row_of(index, run), *item)] += total


@ti.func
def push(entry, column, form: ti.template(), data, x, columns, row, item):
    term = times(form, ROWS, x, columns.dtype(form.layout.weight(data, entry)))
    columns[place(form, row, column, item)] += term
    return 0


@ti.func
def scatter_run(form: ti.template(), index, run, item, data, rows, columns):
    row = form.layout.row_of(index, run)
    x, width = rows[(row, *item)], columns.shape[ti.static(int(form.spread))]
    if counts(form, ROWS, x):
        form.layout.walk(index, run, width, push, (form, data, x, columns, row, item))


@ti.func
def push_batch(entry, column, form: ti.template(), data, rows, columns, row):
    weight = columns.dtype(form.layout.weight(data, entry))
    for item in range(rows.shape[1]):
        x = rows[row, item]
        term = ti.select(counts(form, ROWS, x), times(form, ROWS, x, weight), 0)
        columns[(*column, item)] += term
    return 0


@ti.func
def scatter_wide_batch(form: ti.template(), data, rows, given, columns):
    """One walk serves all the items of a row, unless few of them have an event."""
    index, batch = form.layout.prepare(given), rows.shape[1]
    for run in range(form.layout.count_runs(index, rows.shape[0])):
        row, active = form.layout.row_of(index, run), 0
        for item in range(batch):
            active += counts(form, ROWS, rows[row, item])
        if ti.static(form.events != ROWS) | (active > WALKS_TO_START + batch // ITEMS_PER_WALK):
            arguments = form, data, rows, columns, row
            form.layout.walk(index, run, columns.shape[0], push_batch, arguments)
        elif active:
            item = 0
            while item < batch:  # Vectors across so few events would be nearly empty.
                scatter_run(form, index, run, (item,), data, rows, columns)
                item += 1


@ti.func
def scatter_short_rows(form: ti.template(), data, rows, given, columns):
    """Once each entry has a copy of its row's number, one loop takes them all.

    A row makes a fixed count of copies, and the next row overwrites those that are too many.
    """
    indices, indptr = form.layout.prepare(given)
    copies = ti.scratch(rows.dtype, indices.shape[0] + SHORT_ROW)
    ti.loop_config(serialize=True)
    for row in rows:
        begin, end, x = indptr[row], indptr[row + 1], rows[row]
        for k in range(SHORT_ROW):
            copies[begin + k] = x
        if end - begin > SHORT_ROW:
            for j in range(begin, end):
                copies[j] = x
    ti.loop_config(parallelize=1)
    for j in indices:
        push(j, (indices[j],), form, data, copies[j], columns, 0, ())


@ti.func
def each_run(form: ti.template(), work: ti.template(), given, rows, sides):
    index = form.layout.prepare(given)
    ti.loop_config(serialize=form.manner == ONE_THREAD)
    for run in range(form.layout.count_runs(index, rows.shape[0])):
        if ti.static(rows.ndim == 1):
            work(form, index, run, (), *sides)
        else:
            for item in range(rows.shape[1]):
                work(form, index, run, (item,), *sides)


@ti.func
def gather(form: ti.template(), data, columns, given, rows):
    each_run(form, gather_run, given, rows, (data, columns, rows))


@ti.func
def add_dense_rows(data, rows, columns):
    """With each item's events listed, its sums stay in registers while vectors run along `data`."""
    count, batch = rows.shape
    listed, lengths = ti.scratch(ti.i32, (batch, count)), ti.scratch(ti.i32, batch)
    for item in range(batch):
        length = 0
        for row in range(count):
            listed[item, length] = row
            length += rows[row, item] != 0
        lengths[item] = length
    for first in range(0, columns.shape[0], COLUMNS_TOGETHER):
        for item in range(batch):
            for column in range(first, min(first + COLUMNS_TOGETHER, columns.shape[0])):
                total = columns.dtype(0)
                for k in range(lengths[item]):
                    total += data[listed[item, k], column]
                columns[column, item] += total


@ti.func
def add_dense_columns(data, rows, columns):
    """With all events in one list, `data` is read once and in order."""
    count, batch = rows.shape
    sources, items = ti.scratch(ti.i32, count * batch), ti.scratch(ti.i32, count * batch)
    length = 0
    ti.loop_config(serialize=True)
    for row in range(count):
        for item in range(batch):
            if rows[row, item] != 0:
                sources[length], items[length] = row, item
                length += 1
    for column in range(columns.shape[0]):
        for k in range(length):
            columns[column, items[k]] += data[column, sources[k]]


@ti.func
def scatter(form: ti.template(), data, rows, given, columns):
    if ti.static(form.manner == WIDE_BATCH):
        scatter_wide_batch(form, data, rows, given, columns)
    elif ti.static(form.manner == SHORT_ROWS):
        scatter_short_rows(form, data, rows, given, columns)
    elif ti.static(not form.layout.is_dense or rows.ndim == 1):
        each_run(form, scatter_run, given, rows, (data, rows, columns))
    elif ti.static(form.layout.transposed):
        add_dense_columns(data, rows, columns)
    else:
        add_dense_rows(data, rows, columns)


@ti.func
def product(form: ti.template(), x, y, dtype: ti.template()):
    return times(form, COLUMNS, y, times(form, ROWS, x, dtype(1)))


@ti.func
def pair(entry, column, form: ti.template(), x, columns, row, data, bounds):
    y = columns[place(form, row, column, ())]
    if counts(form, COLUMNS, y):
        amount = product(form, x, y, data.dtype)
        if ti.static(form.bounded):
            low, high = bounds
            weight = data[entry] + data.dtype(amount)  # Unlike min and max, these keep a NaN.
            data[entry] = ti.select(weight < low, low, ti.select(weight > high, high, weight))
        else:
            form.layout.add_to_weight(data, entry, amount)
    return 0


@ti.func
def pair_batch(entry, column, form: ti.template(), rows, columns, row, data):
    amount = data.dtype(0)
    for item in range(rows.shape[1]):
        x, y = rows[row, item], columns[(*column, item)]
        if counts(form, ROWS, x) & counts(form, COLUMNS, y):
            amount += product(form, x, y, data.dtype)
    form.layout.add_to_weight(data, entry, amount)
    return 0


@ti.func
def correlate(form: ti.template(), rows, columns, given, data):
    """The outer product at the matrix's entries: a gradient of the weights, or a learning rule."""
    layout = ti.static(form.layout)
    index, width = layout.prepare(given), columns.shape[ti.static(int(form.spread))]
    bounds = (given[-1][0], given[-1][1]) if ti.static(form.bounded) else ()
    for run in range(layout.count_runs(index, rows.shape[0])):
        row = layout.row_of(index, run)
        if ti.static(rows.ndim == 2):
            layout.walk(index, run, width, pair_batch, (form, rows, columns, row, data))
        elif counts(form, ROWS, rows[row]):
            layout.walk(index, run, width, pair, (form, rows[row], columns, row, data, bounds))
