"""What `clcheck layout` prints: a table for each shared struct, or the same as JSON."""

import json
from typing import Any

from clcheck.engine.layouts import SharedStruct
from clcheck.host.structs.abis import titles
from clcheck.host.structs.shapes import Member, TypeShape, designators, holes
from clcheck.output import render
from clcheck.output.stored import dump
from clcheck.output.terminal import Paint, printable
from clcheck.result import Result

_STYLES = {"confirmed": "green", "differs": "red", "unconfirmed": "yellow"}


def render_text(structs: list[SharedStruct], result: Result) -> str:
    paint = Paint()
    blocks = ["\n".join(_table(struct, paint)) + "\n" for struct in structs]
    if not structs and not result.findings:
        blocks.append("No kernel parameter reaches a struct or a union.\n")
    if result.findings or result.builds:
        blocks.append(render(result, "text"))
    return "\n".join(blocks)


def _table(struct: SharedStruct, paint: Paint) -> list[str]:
    shape = struct.shape
    assert shape.span
    place = f"{shape.span.path}:{shape.span.line}"
    variants = dict.fromkeys(program.variant for program in struct.programs if program.variant)
    about = f"{place}, kernel {struct.kernel}" + (f" [{', '.join(variants)}]" if variants else "")
    facts = f": {shape.size} bytes, aligned to {shape.alignment}"
    lines = [paint(shape.name, "bold") + facts + paint(f" ({about})", "dim")]

    # Hosts that lay it out alike share a column.
    hosts: dict[tuple[object, ...], list[str]] = {}
    for abi, host in struct.hosts.items():
        offsets = {path: offset for path, offset, _ in designators(host.shape)}
        hosts.setdefault((host.shape.size, *offsets.items()), []).append(abi)
    columns = [struct.hosts[abis[0]].shape for abis in hosts.values()]
    theirs = [{path: offset for path, offset, _ in designators(host)} for host in columns]

    rows = [(["offset", "size", "type", "member", *map(titles, hosts.values())], "dim")]
    for offset, size, path, member in _rows(shape):
        if member is None:
            rows.append(([str(offset), str(size), "(padding)", ""], "yellow"))
        else:
            others = [offsets.get(path) for offsets in theirs]
            cells = ["-" if o is None else f"{o}{' !' * (o != offset)}" for o in others]
            rows.append(([str(offset), str(size), member.shape.name, path, *cells], ""))
    if columns:
        sizes = [f"{host.size}{' !' * (host.size != shape.size)}" for host in columns]
        rows.append((["", str(shape.size), "(in all)", "", *sizes], ""))
    widths = [max(len(row[i]) for row, _ in rows if i < len(row)) for i in range(len(rows[0][0]))]
    for row, style in rows:
        cells = [c.rjust(widths[i]) if i < 2 else c.ljust(widths[i]) for i, c in enumerate(row)]
        line = "  " + "  ".join(cells).rstrip()
        style = "red" if "!" in line else style
        lines.append(paint(line, style) if style else printable(line))

    for word, style in (("agrees", "green"), ("differs", "red")):
        differs = word == "differs"
        if abis := [a for a, host in struct.hosts.items() if bool(host.difference) == differs]:
            name = printable(struct.hosts[abis[0]].name)
            lines.append(f"  host {name} {paint(word, style)} on {titles(abis)}")
    if struct.uncompared:
        lines.append(f"  host {paint('not compared', 'yellow')} on {titles(struct.uncompared)}")
    for device, verdict in struct.devices.items():
        lines.append(f"  {paint(verdict, _STYLES[verdict])} on {printable(device)}")
    return lines


def _rows(shape: TypeShape) -> list[tuple[int, int, str, Member | None]]:
    """Members and padding, by offset."""
    members = list(designators(shape))
    rows: list[tuple[int, int, str, Member | None]] = [
        (offset, member.shape.size, path, member) for path, offset, member in members
    ]
    rows += [(offset, size, "", None) for offset, size in holes(shape)]
    for _, base, member in members:
        if member.shape.members and member.shape.name.endswith("(unnamed)"):
            rows += [(base + offset, size, "", None) for offset, size in holes(member.shape)]
    return sorted(rows, key=lambda row: row[0])


def render_json(structs: list[SharedStruct], result: Result) -> str:
    """The object that every command prints, with `layouts` added."""
    layouts = [
        {
            **_record(struct.shape),
            "kernel": struct.kernel,
            "programs": [{"name": p.name, "variant": p.variant} for p in struct.programs],
            "hosts": {
                abi: {**_record(host.shape), "name": host.name, "agrees": not host.difference}
                for abi, host in struct.hosts.items()
            },
            "not_compared": struct.uncompared,
            "devices": struct.devices,
        }
        for struct in structs
    ]
    return dump({**json.loads(render(result, "json")), "layouts": layouts}, indent=2) + "\n"


def _record(shape: TypeShape) -> dict[str, Any]:
    return {
        "name": shape.name,
        "kind": shape.kind,
        "path": shape.span and shape.span.path,
        "line": shape.span and shape.span.line,
        "size": shape.size,
        "alignment": shape.alignment,
        "members": [
            {
                "name": path,
                "type": member.shape.name,
                "offset": offset,
                "size": member.shape.size,
                "line": member.span.line,
            }
            for path, offset, member in designators(shape)
        ],
        "padding": [{"offset": offset, "size": size} for offset, size in holes(shape)],
    }
