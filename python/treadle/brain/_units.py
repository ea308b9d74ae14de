"""Quantities with units. Those of brainunit are taken apart, and the result gets its unit back."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, ParamSpec

from ._arrays import HasUnitsError

# Parameters, by their names. An operand times a weight is added to a sum.
SUMS = ("add_to", "pending")
OPERANDS = ("vector", "matrix", "events")
WEIGHTS = "data weights weight w_low w_high w_mu w_sigma pre_trace post_trace w_min w_max".split()

Parameters = ParamSpec("Parameters")


def _strip(units: Any, arguments: dict[str, Any]) -> Any:
    """Leaves plain numbers in `arguments`, and returns the unit of the result."""

    def strip(names: Any) -> dict[str, Any]:
        found = {name: units.UNITLESS for name in names if arguments.get(name) is not None}
        for name in found:
            if isinstance(value := arguments[name], units.Quantity):
                arguments[name], found[name] = value.mantissa, value.unit
        return found

    of_operand, weights = next(iter(strip(OPERANDS).values()), units.UNITLESS), strip(WEIGHTS)
    of_result = next(iter(strip(SUMS).values()), next(iter(weights.values())) * of_operand)
    wanted = of_result / of_operand
    for name, own in weights.items():
        if own.dim != wanted.dim:
            raise ValueError(f"{name} is in {own!r}, but the other arguments call for {wanted!r}")
        if own.magnitude != wanted.magnitude:
            arguments[name] = arguments[name] * (own.magnitude / wanted.magnitude)
    return of_result


def _call_stripped(units: Any, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    unit = _strip(units, arguments)
    try:
        result = function(**arguments)
    except HasUnitsError as error:  # Nothing more can be taken off.
        raise TypeError(str(error)) from None

    def attach(numbers: Any) -> Any:
        return units.maybe_decimal(units.Quantity(numbers, unit=unit))

    if hasattr(result, "run"):  # A job.
        return attach(result.run())
    return tuple(map(attach, result)) if isinstance(result, tuple) else attach(result)


def with_units(function: Callable[Parameters, Any]) -> Callable[Parameters, Any]:
    """A quantity is looked for only once it has been refused, so plain arrays pay nothing."""

    @functools.wraps(function)
    def call(*args: Parameters.args, **named: Parameters.kwargs) -> Any:
        try:
            return function(*args, **named)
        except HasUnitsError as error:
            if (units := sys.modules.get("saiunit")) is None:  # It is the core of brainunit.
                raise TypeError(str(error)) from None
        positional = zip(inspect.signature(function).parameters, args, strict=False)
        return _call_stripped(units, function, dict(positional) | named)

    return call
