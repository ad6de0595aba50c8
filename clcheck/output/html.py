"""The HTML report: one file that needs no network, and no JavaScript but for its search."""

from base64 import b64encode
from collections import Counter
from hashlib import sha256
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from clcheck import __version__
from clcheck.catalogue import page, rule_names
from clcheck.files import data_path, read_text
from clcheck.output import listings, matrix, wording
from clcheck.output.manual import why
from clcheck.output.terminal import printable_lines
from clcheck.result import BUILD_STATUSES, Build, Device, KernelResources, Result

# A browser does no work for what is folded away, so a large report starts with less unfolded.
OPEN_FINDINGS = 300
OPEN_PROGRAMS = 20
LISTED_PLACES = 6  # links from a build to its findings
LIMITS = {
    "work_group_size": "Work-group size",
    "local_memory": "Local memory",
    "constant_memory": "Constant memory",
    "constant_args": "Constant arguments",
    "parameter_size": "Parameter size",
}
_COUNTED = ("work_group_size", "constant_args")  # the other limits are in bytes


class Rule(NamedTuple):
    name: str
    family: str
    summary: str
    why: Markup


def render(result: Result) -> str:
    rows = matrix.rows(result)
    devices = matrix.device_ids(result)
    # The page may run this script, and no other.
    script = read_text(data_path("reports", "report.js")).replace("\r\n", "\n")
    environment = Environment(
        loader=FileSystemLoader(data_path("reports")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"prose": _prose, "count": wording.count, "level": listings.level}
    listed = listings.Listings(result)
    environment.tests["shown"] = listed.anchor
    page = environment.get_template("report.html").render(
        result=result,
        version=__version__,
        style=Markup(read_text(data_path("reports", "report.css"))),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        verdict=matrix.verdict(result, rows),
        rows=rows,
        devices=devices,
        described={device.id: device for device in result.devices},
        shares={device: _shares(result.builds, device) for device in devices},
        listings=listed,
        kernels=sorted(
            (kernel for kernel in result.kernels if kernel.verdict or kernel.reason),
            key=lambda kernel: -matrix.LEVELS.get(kernel.verdict or "", matrix.WARNING),
        ),
        rules=_rules(result),
        open_findings=OPEN_FINDINGS,
        open_programs=OPEN_PROGRAMS,
        listed_places=LISTED_PLACES,
        levels=matrix.LEVELS,
        limits=_limits,
        resources=_resources,
        usage=_usage,
        wording=wording,
    )
    return page + "\n"


def _text(value: object) -> object:
    """Besides escaping, everything that is put in the page is made printable."""
    if type(value) is str and not value.isprintable():
        return "\n".join(printable_lines(value))
    return value


def _prose(message: str) -> Markup:
    parts = ((escape(_text(part)), code) for part, code in wording.parts(message))
    return Markup("".join(f"<code>{part}</code>" if code else part for part, code in parts))


def _shares(builds: list[Build], device: str) -> Counter[str]:
    counts = Counter(build.status for build in builds if build.device == device)
    return Counter({status: counts[status] for status in BUILD_STATUSES if counts[status]})


def _rules(result: Result) -> dict[str, Rule]:
    """The rules that found something. A stored result may name those of another release."""
    markdown = MarkdownIt("js-default").disable("image")
    rules = {}
    for name in sorted({finding.rule for finding in result.findings} & set(rule_names())):
        about = page(name)
        rules[name] = Rule(name, about.family, about.summary, Markup(markdown.render(why(about))))
    return rules


def _limits(device: Device) -> list[tuple[str, str]]:
    return [
        (
            LIMITS.get(key, key),
            wording.size(value) if key in LIMITS and key not in _COUNTED else f"{value:,}",
        )
        for key, value in device.limits.items()
    ]


def _resources(row: matrix.Row) -> dict[str, dict[str, KernelResources]]:
    """By kernel and then by device."""
    table: dict[str, dict[str, KernelResources]] = {}
    for build in row.builds:
        for kernel in () if build.debug else build.kernels:
            table.setdefault(kernel.name, {})[build.device] = kernel
    return table


def _usage(kernel: KernelResources, device: Device | None) -> Markup:
    """One kernel's figures on one device. There may be 100,000, too many for a template's macro."""
    limits = device.limits if device else {}
    html = []

    def gauge(name: str, used: int, limit: int | None, *, in_bytes: bool) -> None:
        show = wording.size if in_bytes else str
        if not limit:
            html.append(f"<dt>{name}<dd>{show(used)}")
            return
        # A large work-group is good; much memory is not.
        tone = "" if not in_bytes or used <= 0.8 * limit else "over" if used > limit else "high"
        share = min(-(-100 * used // limit), 100)
        html.append(f'<dt>{name}<dd class="bar {tone}" style="--p:{share}%">')
        html.append(f"{show(used)} of {show(limit)}")

    if kernel.local_memory is not None:
        gauge("local", kernel.local_memory, limits.get("local_memory"), in_bytes=True)
    if kernel.work_group_size is not None:
        gauge("work-group", kernel.work_group_size, limits.get("work_group_size"), in_bytes=False)
    if kernel.private_memory is not None:
        gauge("private", kernel.private_memory, None, in_bytes=True)
    if kernel.registers is not None:
        gauge("registers", kernel.registers, None, in_bytes=False)
    if kernel.spill_bytes:
        gauge("spills", kernel.spill_bytes, None, in_bytes=True)
    return Markup(f"<dl>{''.join(html)}</dl>")
