"""The table of results."""

from bench.harness.problem import Problem

from .suite import COPY, COPY_SHARE, PEER_FACTOR, Case
from .worker import Outcome

Results = dict[str, dict[str, Outcome]]  # By contender, then by case.


def cell(outcome: Outcome | None) -> str:
    if outcome is None:
        return "-"
    if outcome.fault:
        return "FAILED"
    if not outcome.seconds:
        return "right"
    return f"{outcome.seconds * 1e6:.1f}{'*' if outcome.host_bound else ''}"


def best_time(results: Results, case: Case, ours: bool) -> float:
    """treadle's, or the best peer's; 0 if there is none."""
    found = (o.get(case.name) for name, o in results.items() if (name == "treadle") == ours)
    return min((o.seconds for o in found if o and o.seconds), default=0.0)


def verdict(results: Results, case: Case, traffic: int, copy_rate: float) -> str:
    ours, peer = best_time(results, case, True), best_time(results, case, False)
    if not ours:
        return ""
    share = traffic / ours / copy_rate if copy_rate else 0.0
    parts = [f"{share:.0%} of copy"] * bool(share) + [f"{peer / ours:.2f}x best peer"] * bool(peer)
    if case.target:
        reached = share / COPY_SHARE if case.target == "copy" else peer / ours / PEER_FACTOR
        goal = f"{COPY_SHARE:.0%}" if case.target == "copy" else f"{PEER_FACTOR:g}x"
        parts.append(
            f"target {goal} {'met' if reached >= 1 else 'MISSED' if reached else 'unjudged'}"
        )
    return ", ".join(parts)


def print_faults(results: Results) -> None:
    for name, outcomes in results.items():
        for fault in dict.fromkeys(o.fault for o in outcomes.values() if o.fault):
            where = [case for case, o in outcomes.items() if o.fault == fault]
            print(f"{name}, {where[0] if len(where) == 1 else f'{len(where)} cases'}: {fault}")


def show(results: Results, chosen: list[Case], problems: dict[str, Problem], timed: bool) -> None:
    copy_time = best_time(results, COPY, False)
    copy_rate = problems[COPY.name].traffic / copy_time if copy_time else 0.0
    if timed:
        print("Microseconds per call. * means that the host, not the GPU, set the pace.")
    else:
        print("Results are only checked. Nothing here is a timing.")
    if copy_rate:
        print(f"A copy moves {copy_rate / 1e9:.0f} GB/s, counting bytes read and written.")
    print(" " * 15 + "".join(f"{name:>10}" for name in results))
    for case in chosen:
        cells = "".join(f"{cell(outcomes.get(case.name)):>10}" for outcomes in results.values())
        judged = verdict(results, case, problems[case.name].traffic, copy_rate)
        print(f"{case.name:15}{cells}  {judged}".rstrip())
    print_faults(results)
