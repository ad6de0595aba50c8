"""Code that an `#if` leaves out only because clcheck does not know one of the host's macros."""

from collections.abc import Iterator, Mapping

from clcheck import catalogue
from clcheck.findings import Finding
from clcheck.sources import PLACEHOLDER
from clcheck.syntax.macros import Macro
from clcheck.syntax.source import Chunk


def may_be_hosts(name: str) -> bool:
    """Whether a macro could come from `-D`. A compiler's own are the target's business."""
    return not name.startswith(("_", "cl_", "cles_", "CL_VERSION_")) and name != "true"


def hidden_kernels(
    skipped: list[tuple[Chunk, list[str]]], macros: Mapping[str, Macro]
) -> Iterator[Finding]:
    """A note for each kernel in text that was skipped, with the undefined macros that did it."""
    for chunk, undefined in skipped:
        file = chunk.file
        for start, end in file.kernels:
            # A macro that the program defines later is its own, such as an include guard.
            if chunk.start <= start < chunk.end and (names := sorted({*undefined} - macros.keys())):
                others = f" (nor {'is' if len(names) == 2 else 'are'} `{'`, `'.join(names[1:4])}`)"
                yield catalogue.finding(
                    "unchecked-kernel",
                    file.span(start, end),
                    f"kernel `{file.clean[start:end]}` was not checked: an `#if` leaves it out, as "
                    f"`{names[0]}` is not defined{others * (len(names) > 1)}",
                    f"pass the host's `-D {names[0]}=...`, or add a variant that defines it",
                )


def guessed_condition(chunk: Chunk, tokens: list[str], true: bool) -> Iterator[Finding]:
    """A note if an expanded condition reads the value of a host macro or of a placeholder."""
    for token in [token for token in tokens if PLACEHOLDER in token][:1]:
        yield catalogue.finding(
            "guessed-condition",
            chunk.span(),
            f"the value of `{token}` is not known, so this condition was taken to be "
            f"{str(true).lower()}",
            "give the value in `defines` or `placeholders`, with a variant for each that matters",
        )
