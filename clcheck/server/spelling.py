"""The edit that answers a finding's "did you mean"."""

import re
from difflib import SequenceMatcher

from clcheck.findings import Edit, Finding, Fix, Span
from clcheck.server.documents import Documents
from clcheck.syntax.tokens import TOKEN

_SUGGESTION = re.compile(r"did you mean `([^`]+)`\?|^(?:use|write) `([\w ]+)`$")
# Their "use `x`" names a replacement for the word that they are about.
_REPLACING = ("undeclared-name", "c-library-function")


def respelling(finding: Finding, documents: Documents) -> Fix | None:
    match = _SUGGESTION.search(finding.help)
    if not match or not (match[1] or finding.rule in _REPLACING):
        return None
    meant = match[1] or match[2]
    quoted = " ".join(re.findall(r"`([^`]+)`", finding.message))
    written = re.findall(r"\w[\w-]*", quoted) if re.match(r"\w", meant) else [meant[:-1]]
    wrong = max(written, key=lambda it: SequenceMatcher(None, it, meant).ratio(), default=None)
    # A word in a macro's body is reported where the macro is used.
    bodies = [note.span for note in finding.notes if "in the body of macro" in note.message]
    for span in (*bodies, finding.span) if wrong and wrong != meant else ():
        if wrong and (place := _find(wrong, span, documents)):
            return Fix(f"write `{meant}`", (Edit(place, meant),), safe=False)
    return None


def _find(word: str, span: Span, documents: Documents) -> Span | None:
    """Its first place within a span; for an operator, outside any brackets."""
    document, depth = documents.at(span.path), 0
    is_name = re.match(r"\w", word)
    pattern = re.compile(rf"(?<!\w)({re.escape(word)})(?!\w)") if is_name else TOKEN
    is_line = span[1:3] == span[3:5]  # a recording knows no columns
    for number in range(span.line, span.end_line + 1):
        line = document.line(number)
        start = span.column - 1 if number == span.line else 0
        end = span.end_column - 1 if number == span.end_line and not is_line else len(line)
        for match in pattern.finditer(line, start, end):
            depth += (match[1] in ("(", "[")) - (match[1] in (")", "]"))
            if match[1] == word and not depth:
                return Span(span.path, number, match.start(1) + 1, number, match.end(1) + 1)
    return None
