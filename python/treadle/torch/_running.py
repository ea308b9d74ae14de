"""Runs a kernel, or a derivative of it, on tensors that have memory.

A run of the kernel also gives a *ticket*, a tensor that names the compiled call and holds the key
of its random numbers. A derivative takes that ticket, and so sees the values that the kernel
captured and drew, whatever has changed since. As a tensor, it can pass through any graph.
"""

import itertools
import threading
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .._callee import MOST_USES, Callee, as_aliases, operands_of, signature_of
from .._pure_call import NONE, Link, PureCall, Step
from ..types import ALL
from ._names import Names
from ._types import ARCHES, Like, device_of, item_like, torch_type

CALL, KEY, TICKET_LENGTH = range(3)

_calls: weakref.WeakValueDictionary[int, PureCall] = weakref.WeakValueDictionary()
_numbers = itertools.count(1)
_key_in_use = threading.RLock()  # All the launches that are made from one share its key.


class TicketMemory(np.ndarray[Any, Any]):
    """Keeps a call alive for as long as a ticket names it."""

    call: PureCall


class Kernels:
    """What an operator runs on each kind of device."""

    def __init__(self, kernel: Any, aliases: Mapping[int, int] | None) -> None:
        self.aliases = as_aliases(aliases)
        self.callees = {name: Callee(kernel, arch) for name, arch in ARCHES.items()}
        self.name = self.callees["cpu"].name
        self.names = Names(self.callees["cpu"].kernel)
        self._known: dict[Hashable, tuple[int, PureCall]] = {}

    def name_with(self, params: Mapping[str, Any]) -> str:
        return self.names.give(signature_of((), (), params), (self, params))

    def bind(
        self, ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any], batch_rank: int
    ) -> PureCall:
        device = device_of(ins).type
        if device not in self.callees:
            raise ValueError(f"{self.name}() runs on the CPU or on CUDA, and not on {device}")
        ins, outs = ([item_like(each, batch_rank) for each in side] for side in (ins, outs))
        return self.callees[device].bind(operands_of(ins, outs, self.aliases), params)

    def run(
        self,
        ins: Sequence[torch.Tensor],
        outs: Sequence[Like],
        params: Mapping[str, Any],
        is_differentiated: bool,
        batch_rank: int,
        may_draw: bool,
    ) -> list[torch.Tensor]:
        """The outputs, and then the ticket. All have `batch_rank` first axes of items."""
        device = device_of(ins)
        signature = signature_of(ins, outs, params), batch_rank, device
        known = self._known.get(signature)
        if known is None or not known[1].is_current():
            if len(self._known) >= MOST_USES:
                self._known.clear()
            known = next(_numbers), self.bind(ins, outs, params, batch_rank)
            self._known[signature], _calls[known[0]] = known, known[1]
        number, call = known
        if not is_differentiated and call.fastest is not call:
            number, call = 0, call.fastest
        batch = outs[0].shape[:batch_rank]
        memory = TicketMemory((*batch, TICKET_LENGTH), np.int64)
        memory.call, memory[...] = call, (number, 0)
        ticket = torch.from_numpy(memory)
        if call.plan.draws:
            if not may_draw:
                raise RuntimeError(
                    f"{self.name}() calls ti.random, so vmap needs randomness='different'"
                )
            ticket[..., KEY].random_()
        return [*_run(call, ins, ticket, batch, device), ticket]


def run_derivative(
    steps: Sequence[Step], ins: Sequence[torch.Tensor], ticket: torch.Tensor, outs: Sequence[Like]
) -> list[torch.Tensor]:
    batch, device = tuple(ticket.shape[:-1]), device_of(ins)
    if 0 in batch:
        return empty_tensors(outs, device)
    call = _calls.get((ticket[(0,) * len(batch)] if batch else ticket).tolist()[CALL])
    if call is None:
        raise RuntimeError(
            "this graph cannot be differentiated; make it again, from inputs that require gradients"
        )
    for step in steps:
        call = call.derive(step)
    return _run(call, ins, ticket, batch, device)


def empty_tensors(outs: Sequence[Like], device: torch.device) -> list[torch.Tensor]:
    return [torch.empty(each.shape, dtype=each.dtype, device=device) for each in outs]


def _run(
    call: PureCall,
    ins: Sequence[torch.Tensor],
    ticket: torch.Tensor,
    batch: tuple[int, ...],
    device: torch.device,
) -> list[torch.Tensor]:
    results: list[Any] = [None] * len(call.outputs)
    arguments = {}
    for link, is_cleared in zip(call.active, call.plan.cleared, strict=True):
        if link.output == NONE:
            tensor = ins[link.input]
        elif link.input != NONE:
            tensor = ins[link.input].to(device, copy=True, memory_format=torch.contiguous_format)
        else:
            make = torch.zeros if is_cleared else torch.empty
            tensor = make(batch + link.shape, dtype=_TYPES[link.dtype], device=device)
        if link.output != NONE:
            results[link.output] = tensor
        arguments[link.place] = _as_scalar(call, link, tensor, batch) if link.is_scalar else tensor
    if not batch:
        _launch(call, arguments, ticket)
    else:
        for index in np.ndindex(batch):
            _launch(call, {place: each[index] for place, each in arguments.items()}, ticket[index])
    return results[: call.output_count]


def _as_scalar(call: PureCall, link: Link, tensor: torch.Tensor, batch: tuple[int, ...]) -> Any:
    tensor = tensor.view(batch) if link.shape else tensor
    if link.place in call.origin.numbers:
        return np.array(tensor.tolist(), object) if batch else tensor.item()
    return tensor.cuda() if call.origin.on_gpu else tensor


def _launch(call: PureCall, arguments: dict[int, Any], ticket: torch.Tensor) -> None:
    launch = call.launch.replace(arguments)
    if not call.plan.draws:
        launch()
        return
    with _key_in_use:
        launch.key = ticket.tolist()[KEY]
        launch()


_TYPES = {each: torch_type(each.dtype) for each in ALL}
