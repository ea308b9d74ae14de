"""The folders of src depend one way."""

import re

import pytest
from support import ROOT

# Each may include only those before it.
ORDER = """
    base runtime ir front prelude analysis lower schedule listing loops autoschedule
    vector cpu cuda gpu emit driver export api cli
""".split()
STAGES = {"front", "lower", "vector", "cpu", "gpu", "emit"}


def included_by(folder):
    """A file that CMake makes, which ends in .inc, is only embedded text."""
    texts = [path.read_text(encoding="utf-8") for path in (ROOT / "src" / folder).glob("*.[ch]")]
    return set(re.findall(r'^#include "(\w+)/[^"]*\.h"', "".join(texts), re.MULTILINE)) - {folder}


def test_every_folder_has_its_place():
    assert sorted(ORDER) == sorted(path.name for path in (ROOT / "src").iterdir())


@pytest.mark.parametrize("folder", ORDER)
def test_folder_includes_only_those_below_it(folder):
    assert included_by(folder) <= set(ORDER[: ORDER.index(folder)])


@pytest.mark.parametrize("folder", sorted(STAGES))
def test_stage_knows_no_other(folder):
    assert not included_by(folder) & STAGES
