"""The doctor's snapshots, comparisons and checks of programs, as text for people."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from clcheck.doctor.binary import BinaryReport
from clcheck.doctor.compare import SnapshotComparison, SnapshotDifference
from clcheck.doctor.model import SetupProblem, Snapshot, Trial, devices_of, loader_name, works
from clcheck.output import wording
from clcheck.output.terminal import Paint, printable

_WIDTH = 100
_LOADER_KINDS = {"ocl-icd": "ocl-icd", "khronos": "Khronos", "apple": "Apple's framework"}
_ENDINGS = {
    "unloadable": "does not load",
    "not-a-driver": "is not a driver",
    "crashed": "crashes",
    "timeout": "hangs",
}


def snapshot_text(snapshot: Snapshot) -> str:
    paint = Paint()
    lines = [paint("Process", "bold"), *_indented(_process(snapshot))]
    if snapshot["variables"]:
        settings = (f"{name}={value}" for name, value in snapshot["variables"].items())
        lines += ["", paint("Variables", "bold"), *_indented(settings)]
    for loader in snapshot["loaders"]:
        kind = _LOADER_KINDS.get(loader["kind"], "of unknown make")
        api = f", OpenCL {loader['api']}" if loader["api"] else ""
        lines += ["", paint(f"Devices through {loader_name(loader)}", "bold")]
        lines.append(paint(f"  {loader['path']} ({kind}{api})", "dim"))
        lines += _devices(loader["trial"], paint)
    if snapshot["drivers"]:
        lines += ["", paint("Drivers, each tried alone", "bold")]
    for driver in snapshot["drivers"]:
        state = _state(driver["trial"]) if driver["trial"] else "passed over"
        only = ", pyopencl only" if driver["loaders"] == ["pyopencl"] else ""
        lines += _indented([f"{driver['library'] or '-'} ({driver['source']}{only}): {state}"])
    lines += ["", *_problems(snapshot["problems"], snapshot["notes"], paint)]
    return _join([*lines, _verdict(snapshot["problems"], "No problem found.", paint)])


def binary_text(report: BinaryReport) -> str:
    paint = Paint()
    facts = [f"{report['architecture']} {report['format']} file"]
    if report["imports"]:
        counts = Counter({c["name"]: c["opencl"] or "other" for c in report["imports"]}.values())
        spread = ", ".join(f"{version}: {count}" for version, count in sorted(counts.items()))
        facts.append(f"imports {wording.count(counts.total(), 'OpenCL function')} ({spread})")
        if report["needs"] not in (None, "1.0"):
            newest = {c["name"] for c in report["imports"] if c["opencl"] == report["needs"]}
            facts.append(f"needs OpenCL {report['needs']} for {', '.join(sorted(newest))}")
    for loader in report["loaders"]:
        details = [
            loader["architecture"],
            loader["api"] and f"OpenCL {loader['api']}",
            loader["file_version"] and f"file version {loader['file_version']}",
            f"from {loader['through']}",
        ]
        facts.append(f"loader: {loader['path']} ({', '.join(filter(None, details))})")
    lines = [paint(report["path"], "bold"), *_indented(facts), ""]
    lines += _problems(report["problems"], report["notes"], paint)
    checked = report["imports"] and report["loaders"]
    good = "No problem found." if checked else "No import was checked."
    return _join([*lines, _verdict(report["problems"], good, paint)])


def comparison_text(comparison: SnapshotComparison) -> str:
    paint = Paint()
    lines = [printable(f"A: {comparison['a']}"), printable(f"B: {comparison['b']}"), ""]
    for heading, differences, absent in (
        ("Devices that differ", comparison["devices"], "absent"),
        ("Other differences", comparison["differences"], "-"),
    ):
        if differences:
            lines += [paint(heading, "bold"), *_indented(_differences(differences, absent)), ""]
    lines += _problems(comparison["problems"], (), paint)
    same = "Both have the same devices, with the same results."
    return _join([*lines, _verdict(comparison["problems"], same, paint)])


def _differences(differences: list[SnapshotDifference], absent: str) -> Iterator[str]:
    for difference in differences:
        yield difference["what"]
        for side, value in (("A", difference["a"]), ("B", difference["b"])):
            yield f"  {side}: {absent if value is None else value or '(empty)'}"


def _process(snapshot: Snapshot) -> Iterator[str]:
    process, linux, windows = snapshot["process"], snapshot["linux"], snapshot["windows"]
    system = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}[process["system"]]
    yield f"{process['architecture']} on {system} {process['release']}, user {process['user']}"
    if windows:
        privileges = "elevated" if windows["elevated"] else "not elevated"
        wine = ", under Wine" if windows["wine"] else ""
        yield f"{windows['bits']}-bit system, session {windows['session']}, {privileges}{wine}"
        yield from (f"adapter: {adapter['name']}" for adapter in windows["adapters"])
    if linux:
        if linux["container"]:
            yield f"in a container ({linux['container']})"
        for gpu in linux["gpus"]:
            yield f"{gpu['name']}, kernel driver {gpu['kernel_driver'] or 'none'}"


def _devices(trial: Trial, paint: Paint) -> Iterator[str]:
    unfinished = trial["ended"] != "done" and trial["stage"] != "testing"
    if unfinished or not trial["platforms"]:
        yield f"  {_ENDINGS.get(trial['ended'], 'no platform')}"
        return
    for platform in trial["platforms"]:
        empty = "" if platform["devices"] else ": no device"
        yield printable(
            f"  {platform['name']} ({' '.join(platform['version'].split()[:2])}){empty}"
        )
        for device in platform["devices"]:
            outcome = device["test"]["outcome"] if device["test"] else "not run"
            verdict = paint(outcome, outcome if works(device) else "red")
            yield printable(f"    {device['name']} ({device['type']}), test kernel: ") + verdict


def _state(trial: Trial) -> str:
    if devices := devices_of(trial):
        return wording.count(len(devices), "device")
    return _ENDINGS.get(trial["ended"], "no device" if trial["platforms"] else "no platform")


def _problems(
    problems: Sequence[SetupProblem], notes: Sequence[SetupProblem], paint: Paint
) -> Iterator[str]:
    # Problems come last, where a terminal leaves them in view.
    for group, certain, possible, colour in (
        (notes, "note", "note (possible cause)", "note"),
        (problems, "problem", "possible cause", "red"),
    ):
        for problem in group:
            label = paint(f"{certain if problem['certain'] else possible}:", colour)
            kind = paint(f"[{problem['kind']}]", "dim")
            yield f"{label} {paint(problem['title'], 'bold')} {kind}"
            yield from _indented(problem["evidence"])
            yield from textwrap.wrap(
                printable(problem["remedy"]),
                _WIDTH,
                initial_indent="  remedy: ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
            yield ""


def _verdict(problems: Sequence[SetupProblem], good: str, paint: Paint) -> str:
    if not problems:
        return paint(good, "green")
    certain = sum(problem["certain"] for problem in problems)
    counts = ((certain, "problem"), (len(problems) - certain, "possible cause"))
    return paint(" and ".join(wording.count(n, noun) for n, noun in counts if n) + ".", "red")


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {printable(line)}" for line in lines]


def _join(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
