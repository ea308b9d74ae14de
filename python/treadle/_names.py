"""Identifiers for generated kernel text. No user's name reaches such text except through Names."""

import keyword
import re
from collections.abc import Iterable
from typing import Any

LONGEST_NAME = 60


class Names:
    """Gives each thing a plain identifier of its own, as near to its name as may be."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.given: dict[Any, str] = {}
        self.taken = {*keyword.kwlist, "ti", "range", *reserved}
        self.repeats: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wanted[:LONGEST_NAME]).strip("_")
        name = stem = stem if stem[:1].isalpha() else f"v{stem}"
        while name in self.taken:
            self.repeats[stem] = self.repeats.get(stem, 0) + 1
            name = f"{stem}_{self.repeats[stem]}"
        self.taken.add(name)
        return name

    def __getitem__(self, thing: Any) -> str:
        if thing not in self.given:
            self.given[thing] = self.fresh(thing.name)
        return self.given[thing]
