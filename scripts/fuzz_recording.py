"""Checks damaged recordings. Each must give findings or a clear error, and never a traceback.

fuzz_recording.py RECORDING [COUNT [SEED]]
"""

import json
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clcheck import ClcheckError, output
from clcheck.engine.planner import make_plan
from clcheck.engine.project import lint_plan
from clcheck.project.settings import Request

NUMBERS = [0, 1, 2, 3, 7, 255, 2**31, 2**63, 2**64, 10**40, -1]
TEXTS = [
    "",
    " ",
    "\0",
    "\n",
    "a:1",
    "/:999999999",
    "../" * 9,
    "-D",
    "-D(",
    "<b>",
    "\x1b[2J",
    "AA==",
]
ANYTHING = [None, True, 1.5, [], {}, [[]], [None], [0, 0, 0, 0], {"is": "Sampler"}, {"is": "Image"}]


def slots(value: Any) -> Iterator[tuple[Any, Any]]:
    keys = (
        list(value)
        if isinstance(value, dict)
        else range(len(value))
        if isinstance(value, list)
        else ()
    )
    for key in keys:
        yield value, key
        yield from slots(value[key]) if key not in ("lines", "extensions") else ()


def mutated(data: bytes, chance: random.Random) -> bytes:
    stored = json.loads(data)
    for _ in range(chance.randint(1, 3)):
        places = list(slots(stored))
        holder, key = chance.choice(places)
        old = holder[key]
        alike = [h[k] for h, k in places if k == key]
        own = (
            NUMBERS
            if type(old) is int
            else TEXTS
            if isinstance(old, str)
            else [old * 2 if isinstance(old, list) else old]
        )
        if chance.random() < 0.2:
            del holder[key]
        else:
            holder[key] = json.loads(
                json.dumps(chance.choice(chance.choice([own, own, alike, ANYTHING])))
            )
    return json.dumps(stored).encode()


def check(data: bytes, folder: Path) -> bool:
    """Whether it opened."""
    (folder / "fuzzed.json").write_bytes(data)
    request = Request(isolated=True, recordings=(str(folder / "fuzzed.json"),), read_hosts=False)
    try:
        plan = make_plan([str(folder)], request)
        result = plan.finish(lint_plan(plan, jobs=1, cache=False), linted=True)
    except ClcheckError:
        return False
    for format in (*output.FORMATS, "html"):
        output.render(result, format)
    return True


def main(sample: str, count: str = "1000", seed: str = "0") -> None:
    os.environ["CLCHECK_DEBUG"] = "1"
    data, opened = Path(sample).read_bytes(), 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(int(seed), int(seed) + int(count)):
            try:
                opened += check(mutated(data, random.Random(number)), Path(folder))
            except Exception:
                print(f"seed {number}:", file=sys.stderr)
                raise
    print(f"{opened} of {count} opened, and none crashed")


if __name__ == "__main__":
    main(*sys.argv[1:])
