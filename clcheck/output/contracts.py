"""What each kernel needs from its host, as a short table in text, Markdown or HTML."""

from html import escape
from typing import NamedTuple

from clcheck.findings import Finding, Span
from clcheck.output import wording
from clcheck.output.markdown_text import cell, code, plain, prose, table_head, table_row
from clcheck.output.terminal import Paint, printable, width
from clcheck.result import BufferNeed, Contract, Kernel, Requirement, Result

NOTHING = "Needs nothing from its host."
UNKNOWN = "Its needs are not known"
COLUMN_LIMIT = 60  # a longer cell does not widen its column for the other rows


class Table(NamedTuple):
    """The cells are messages, with `code` in backticks."""

    titles: tuple[str, ...]
    rows: list[tuple[str, ...]]


def render(result: Result, format: str = "text") -> str:
    """Every kernel under its name, as "text" or "markdown"."""
    paint = Paint()
    blocks = []
    for kernel in result.kernels:
        name = wording.with_variant(kernel.name, kernel.variant)
        place = f"{kernel.path}:{kernel.line}"
        if format == "markdown":
            blocks.append(f"### {code(name)} at {code(place)}\n\n{markdown(kernel)}\n")
        else:
            blocks.append(f"{paint(name, 'bold')}  {paint(place, 'dim')}\n{text(kernel, paint)}\n")
    return "\n".join(blocks) or "No kernels.\n"


def as_notes(result: Result) -> list[Finding]:
    """A note at the line of each need, for the formats that hold findings alone."""
    notes = []
    for kernel in result.kernels:
        contract, head = kernel.contract or Contract(), Span(kernel.path, kernel.line)
        said = [
            (f"`{it.parameter}` ({it.access}): {_length(it)}", it.span) for it in contract.buffers
        ]
        said += [
            (f"requires `{condition}`: {reason}" if condition else reason, span)
            for condition, reason, span in contract.requirements
        ]
        said += [(remark, None)] if (remark := _remark(kernel)) else []
        variants = (kernel.variant,) if kernel.variant else ()
        for what, span in said:
            note = Finding("contract", "launch", "note", f"`{kernel.name}`: {what}", span or head)
            notes.append(note._replace(variants=variants))
    return notes


def text(kernel: Kernel, paint: Paint) -> str:
    lines = []
    for table in _tables(kernel):
        rows = [[printable(_bare(item)) for item in row] for row in (table.titles, *table.rows)]
        widths = [
            max(width(item) for item in column if width(item) <= COLUMN_LIMIT)
            for column in zip(*rows, strict=True)
        ]
        head, *body = (
            "  ".join(
                item + " " * (size - width(item)) for item, size in zip(row, widths, strict=True)
            )
            for row in rows
        )
        lines += [paint(head.rstrip(), "blue"), *(row.rstrip() for row in body)]
    if remark := _remark(kernel):
        lines.append(printable(remark))
    return "\n".join(f"  {line}" for line in lines)


def markdown(kernel: Kernel) -> str:
    """For a pull request, or an editor's hover."""
    blocks = []
    for table in _tables(kernel):
        rows = (table_row(cell(prose(item)) for item in row) for row in table.rows)
        blocks.append("\n".join([table_head(*map(plain, table.titles)), *rows]))
    return "\n\n".join(filter(None, [*blocks, prose(_remark(kernel))]))


def html(kernel: Kernel) -> str:
    """Escaped, and ready to be put in a page."""
    parts = []
    for table in _tables(kernel):
        head = "".join(f'<th scope="col">{title}</th>' for title in table.titles)
        rows = ("".join(f"<td>{html_prose(item)}</td>" for item in row) for row in table.rows)
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        parts.append(f'<table class="contract"><thead><tr>{head}</tr></thead>{body}</table>')
    if remark := _remark(kernel):
        parts.append(f"<p>{html_prose(remark)}</p>")
    return "".join(parts)


def html_prose(message: str) -> str:
    """A message as HTML, in which only our own `code` is markup."""
    parts = (
        (escape("\n".join(map(printable, part.split("\n")))), is_code)
        for part, is_code in wording.parts(message)
    )
    return "".join(f"<code>{part}</code>" if is_code else part for part, is_code in parts)


def _tables(kernel: Kernel) -> list[Table]:
    def line(span: Span | None) -> str:
        if span is None:
            return ""
        return str(span.line) if span.path == kernel.path else f"{span.path}:{span.line}"

    contract = kernel.contract or Contract()
    buffers: list[tuple[str, ...]] = [
        (f"`{need.parameter}`", need.access, _length(need), line(need.span))
        for need in contract.buffers
    ]
    explained = {need.condition for need in contract.requirements}
    bare = (Requirement(text, "") for text in contract.requires if text not in explained)
    conditions: list[tuple[str, ...]] = [
        (f"`{condition}`", reason, line(span)) if condition else (reason, "", line(span))
        for condition, reason, span in (*contract.requirements, *bare)
    ]
    tables = [
        Table(("Buffer", "Access", "Least length, in elements", "Line"), buffers),
        Table(("Requires", "Why", "Line"), conditions),
    ]
    return [table for table in tables if table.rows]


def _length(need: BufferNeed) -> str:
    if need.elements is None or need.access == "none":
        return need.reason or ("not used" if need.access == "none" else "depends on data")
    return f"`{need.elements}`" if need.exact else f"`{need.elements}` is enough"


def _remark(kernel: Kernel) -> str:
    """Says why a table is empty or incomplete."""
    gave_up = kernel.reason if not kernel.verdict else None
    if kernel.contract is None:
        return f"{UNKNOWN}: {gave_up}" if gave_up else f"{UNKNOWN}."
    if gave_up:
        return f"It may need more: {gave_up}"
    return "" if any(kernel.contract) else NOTHING


def _bare(message: str) -> str:
    return "".join(part for part, _ in wording.parts(message))
