"""Print the dependencies in pyproject.toml; with --lowest, each pinned to its lower bound."""

import sys
import tomllib
from pathlib import Path


def requirements(*, lowest: bool = False) -> list[str]:
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())[
        "project"
    ]
    listed: list[str] = project["dependencies"]
    if unbounded := [line for line in listed if ">=" not in line.partition(";")[0]]:
        raise SystemExit(f"give a lower bound to {', '.join(unbounded)}")
    return [line.replace(">=", "==", 1) if lowest else line for line in listed]


if __name__ == "__main__":
    print("\n".join(requirements(lowest="--lowest" in sys.argv[1:])))
