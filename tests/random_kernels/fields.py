"""Puts a call's values into fields."""

import treadle as ti


class FieldMemory:
    """Stands in for `Guarded`. The memory is treadle's own, so there is no outside to check."""

    def __init__(self, field):
        self.field = field

    @property
    def view(self):
        return self.field.to_numpy()

    def is_clean_outside(self):
        return True


def element_type(array):
    scalar = getattr(ti, array.type)
    if not array.element:
        return scalar
    return (ti.types.vector if len(array.element) == 1 else ti.types.matrix)(*array.element, scalar)


def new_field(members, shape):
    options = members[0].field
    facts = {"shape": shape, "offset": (options.offset,) * len(shape) if options.offset else None}
    facts |= {"order": "ijk"[: len(shape)][::-1]} if options.is_transposed and shape else {}
    layout = getattr(ti.Layout, options.layout)
    if options.record:
        types = {array.name: element_type(array) for array in members}
        return ti.Struct.field(types, layout=layout, **facts)
    if members[0].element:
        return element_type(members[0]).field(layout=layout, **facts)
    return ti.field(element_type(members[0]), **facts)


def as_fields(arrays, keywords, memory):
    """Replaces these arrays among the keyword arguments, and in the memory behind them."""
    for array in arrays:
        values, record = keywords.pop(array.name), array.field.record
        parameter = record or array.name
        if parameter not in keywords:
            members = [a for a in arrays if (a.field.record or a.name) == parameter]
            keywords[parameter] = new_field(members, values.shape[: len(array.shape)])
        field = getattr(keywords[record], array.name) if record else keywords[parameter]
        field.from_numpy(values)
        memory[array.name] = FieldMemory(field)
