"""What `--statistics` prints: how many findings each rule has, the commonest first."""

import json
from collections import Counter

from clcheck.output import terminal, wording
from clcheck.output.text import describe_failure
from clcheck.result import Result


def print_statistics(result: Result, format: str) -> None:
    counts = Counter((f.rule, f.family, f.severity) for f in result.findings)
    fixable = Counter((f.rule, f.family, f.severity) for f in result.findings if f.fix)
    rules = sorted(counts, key=lambda rule: (-counts[rule], rule))
    if format == "json":
        keys = ("rule", "family", "severity", "count", "fixable")
        rows = [dict(zip(keys, (*r, counts[r], fixable[r]), strict=True)) for r in rules]
        text = json.dumps({"version": 1, "statistics": rows}, indent=2)
    else:
        paint = terminal.Paint()
        digits = len(str(max(counts.values(), default=0)))
        widest = max((len(rule) for rule, _, _ in rules), default=0)
        lines = [
            f"{counts[rule]:>{digits}}  {paint(rule[2], rule[2])}{' ' * (7 - len(rule[2]))}  "
            f"{rule[0]:<{widest}}  {rule[1]}" + f"  ({fixable[rule]} fixable)" * bool(fixable[rule])
            for rule in rules
        ]
        text = "\n".join(lines + wording.summary(result))
    terminal.write(f"{text}\n")
    if result.failure:
        terminal.write(describe_failure(result), error=True)
