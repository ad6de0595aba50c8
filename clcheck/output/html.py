"""The HTML report: one file that needs no network, and can be read without JavaScript."""

from base64 import b64encode
from collections import Counter
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from clcheck import __version__
from clcheck.catalogue import page, rule_names
from clcheck.files import data_path, read_text
from clcheck.findings import Span
from clcheck.output import contracts, matrix, outline, pictures, resources, wording
from clcheck.output.highlight import highlight
from clcheck.output.listings import Listings
from clcheck.output.log_links import linked_log
from clcheck.output.manual import section
from clcheck.output.terminal import printable_lines
from clcheck.result import BUILD_STATUSES, CheckedLaunch, Device, Kernel, Result

# A browser does no work for what is folded away, so a large report starts with less unfolded.
OPEN_FINDINGS = 300
OPEN_CARDS = 20
LISTED_PLACES = 6  # links from a build to its findings
LIMITS = {
    "work_group_size": "Work-group size",
    "local_memory": "Local memory",
    "constant_memory": "Constant memory",
    "constant_args": "Constant arguments",
    "parameter_size": "Parameter size",
}
_COUNTED = ("work_group_size", "constant_args")  # the other limits are in bytes
LEGEND = {
    "suspect": "The driver reported success, but a kernel is missing, or cannot be created or run.",
    "crashed": "The driver's process died.",
    "timeout": "The driver did not finish in time.",
    "skipped": "Not built: the device lacks something that it needs, or the source is a template.",
}


class Rule(NamedTuple):
    name: str
    family: str
    summary: str
    why: Markup
    examples: dict[str, Markup]  # "Bad" and "Good", where the page has them


def render(result: Result) -> str:
    listings = Listings(result)
    parts = outline.ReportOutline(result, listings)
    described = {device.id: device for device in result.devices}
    # The page may run this script, and no other.
    script = _asset("filters.js") + _asset("report.js")
    environment = Environment(
        loader=FileSystemLoader(data_path("reports")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "prose": lambda message: Markup(contracts.html_prose(message)),
        "count": wording.count,
        "status": outline.status,
        "id": parts.id,
        "tags": parts.tags,
        "flags": parts.flags,
    }
    environment.tests |= {"shown": parts.id, "new": parts.is_new}
    environment.globals |= {
        "asset": _asset,
        "contract": lambda kernel: Markup(contracts.html(kernel)),
        "limits": _limits,
        "log": partial(linked_log, listings=listings),
        "resources": partial(resources.table, devices=described, columns=parts.columns),
        "pictures": pictures,
        "wording": wording,
    }
    statuses = {build.status for build in result.builds}
    page = environment.get_template("report.html").render(
        result=result,
        version=__version__,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        verdict=matrix.verdict(result, parts.rows),
        outline=parts,
        listings=listings,
        described=described,
        shares={device: _shares(result, device) for device in parts.columns},
        legend={status: text for status, text in LEGEND.items() if status in statuses},
        launched=_launched_kernels(result),
        rules=_rules(result),
        open_findings=OPEN_FINDINGS,
        open_cards=OPEN_CARDS,
        listed_places=LISTED_PLACES,
    )
    return page + "\n"


def _asset(name: str) -> Markup:
    return Markup(read_text(data_path("reports", name)).replace("\r\n", "\n"))


def _text(value: object) -> object:
    """Besides escaping, everything that is put in the page is made printable."""
    if type(value) is str and not value.isprintable():
        return "\n".join(printable_lines(value))
    return value


def _shares(result: Result, device: str) -> Counter[str]:
    """Of a column's cells, so without the extra builds of `--debug`."""
    counts = Counter(b.status for b in result.builds if b.device == device and not b.debug)
    return Counter({status: counts[status] for status in BUILD_STATUSES if counts[status]})


def _launched_kernels(result: Result) -> dict[CheckedLaunch, Kernel]:
    files = {program.name: program.files for program in result.programs}
    kernels = {(kernel.name, kernel.path): kernel for kernel in reversed(result.kernels)}
    return {
        launch: kernels[launch.kernel, path]
        for launch in result.launches
        for path in files.get(launch.program or "", ())
        if (launch.kernel, path) in kernels
    }


def _rules(result: Result) -> dict[str, Rule]:
    """The rules that found something. A stored result may name those of another release."""
    markdown = MarkdownIt("js-default", {"highlight": _example}).disable("image")
    rules = {}
    for name in sorted({finding.rule for finding in result.findings} & set(rule_names())):
        about = page(name)
        why, bad, good = (
            Markup(markdown.render(section(about, t))) for t in ("Why", "Bad", "Good")
        )
        examples = {title: html for title, html in (("Bad", bad), ("Good", good)) if html}
        rules[name] = Rule(name, about.family, about.summary, why, examples)
    return rules


def _example(code: str, language: str, attributes: str) -> str:
    """A block of code on a rule's page, with the line that the rule points at marked."""
    lines = dict(enumerate(code.rstrip("\n").split("\n")))
    marks = {
        number: [(Span("", number, len(line) - len(line.lstrip()) + 1, number + 1), "error")]
        for number, line in lines.items()
        if line.endswith("// here")
    }
    return "\n".join(highlight(lines, marks))


def _limits(device: Device) -> list[tuple[str, str]]:
    return [
        (
            LIMITS.get(key, key),
            wording.size(value) if key in LIMITS and key not in _COUNTED else f"{value:,}",
        )
        for key, value in device.limits.items()
    ]
