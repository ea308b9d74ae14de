"""The BLAS and LAPACK versions as a contender."""

from bench.harness.problem import Problem
from bench.harness.variant import Variant
from bench.whole import peers, programs
from bench.whole.restarts import peer_variants


def variants(name: str, problem: Problem) -> dict[str, Variant]:
    programs.load("_peers")
    return peer_variants(peers.NUMPY.get(name, {}), problem)
