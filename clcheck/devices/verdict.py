"""Judges one build. A driver's word that it succeeded is only the first piece of evidence."""

import re
from math import prod
from typing import Any, NamedTuple

from clcheck.catalogue import finding
from clcheck.devices.abilities import Abilities
from clcheck.devices.expected import Expected
from clcheck.devices.locations import Locator
from clcheck.devices.logs import (
    Message,
    ResourceUsage,
    parse_log,
    parse_refusals,
    parse_usage,
    parse_withheld,
)
from clcheck.devices.processes import WorkerReplies
from clcheck.findings import Finding, Span
from clcheck.project.launches import known_sizes
from clcheck.project.program import Program
from clcheck.result import KernelResources

STAGES = {
    "start": "starting",
    "compile": "compiling",
    "kernels": "creating the kernels",
    "codegen": "generating code",
}


class BuildVerdict(NamedTuple):
    status: str
    reason: str
    findings: list[Finding]
    kernels: tuple[KernelResources, ...]


class BuildJudge:
    """Of the builds of one program on one device."""

    def __init__(
        self, program: Program, locator: Locator, expected: Expected, abilities: Abilities
    ) -> None:
        self._program = program
        self._locator = locator
        self._expected = expected
        self._abilities = abilities

    def verdict(self, outcome: WorkerReplies) -> BuildVerdict:
        messages = parse_log(outcome.log)
        errors = [message for message in messages if message.severity == "error"]
        findings = [self._place("build-warning", m) for m in messages if m.severity == "warning"]
        if outcome.ended != "done":
            stop = self._stop(outcome)
            findings += [stop, *(self._place("build-error", error) for error in errors)]
            return BuildVerdict(outcome.ended, stop.message, findings, ())
        if outcome.error and outcome.stage in ("start", "compile"):
            errors = errors or [Message("error", _last_words(outcome))]
            findings += [self._place("build-error", error) for error in errors]
            return BuildVerdict("failed", "", findings, ())

        doubts = [
            self._doubt(error, "the driver reports success, but also an error")
            for error in errors + parse_withheld(outcome.withheld)
        ]
        status = "warnings" if findings else "ok"
        resources: list[KernelResources] = []
        if outcome.stage != "compile":
            doubts += self._late_failures(outcome)
            usage = parse_usage(outcome.log)
            for kernel in outcome.kernels:
                if "error" not in kernel:
                    resources.append(
                        self._resources(kernel, usage.get(kernel["name"], ResourceUsage()))
                    )
                    doubts += self._excesses(resources[-1], kernel["required_size"])
        if outcome.stage == "codegen":
            for difference in self._differences({kernel["name"] for kernel in outcome.kernels}):
                (findings if difference.severity == "note" else doubts).append(difference)
        reason = "; ".join(doubt.message for doubt in doubts[:3]) + "; and more" * (len(doubts) > 3)
        return BuildVerdict(
            "suspect" if doubts else status, reason, findings + doubts, tuple(resources)
        )

    def _stop(self, outcome: WorkerReplies) -> Finding:
        stage, start = STAGES[outcome.stage], self._locator.start()
        if outcome.ended == "timeout":
            help = "raise --timeout, or look for a huge unrolled loop or a recursion"
            return finding("build-timeout", start, f"{outcome.cause} while {stage}", help)
        help = "`clcheck lint` finds the usual causes, such as recursion"
        text = f"the driver crashed while {stage} ({outcome.cause})"
        return finding("build-crash", start, text, help)

    def _place(self, rule: str, message: Message) -> Finding:
        obeys_line = self._abilities.obeys_line
        return self._locator.finding(rule, message, obeys_line=obeys_line, function=self._function)

    def _function(self, name: str) -> Span:
        if kernel := self._expected.kernels.get(name):
            return kernel.span
        return self._locator.symbol(name, self._expected.files) or self._locator.start()

    def _doubt(self, error: Message, context: str) -> Finding:
        placed = self._place("build-suspect", error)
        return placed._replace(message=f"{context}: {placed.message}")

    def _late_failures(self, outcome: WorkerReplies) -> list[Finding]:
        refusals = parse_refusals(outcome.stderr)
        failures = [
            self._uncreated(kernel["name"], kernel["error"], refusals.get(kernel["name"]))
            for kernel in outcome.kernels
            if "error" in kernel
        ]
        if outcome.error:
            text = f"the build succeeded, but {STAGES[outcome.stage]} failed: {outcome.error}"
            failures.append(finding("build-suspect", self._locator.start(), text))
        return list(dict.fromkeys(failures))

    def _uncreated(self, kernel: str, error: str, cause: Message | None) -> Finding:
        if not cause:
            return self._suspect(kernel, f"cannot be created: {error}")
        if cause.symbol and not cause.symbol.startswith("llvm."):
            return self._doubt(cause, "the build succeeded, but its kernels cannot all be used")
        help = (
            "the source is not at fault: the driver cannot run what its own compiler made; "
            "try `--options=-cl-opt-disable`, or another device"
        )
        return self._suspect(kernel, f"cannot be created: {cause.text}", help)

    def _suspect(self, kernel: str, text: str, help: str = "") -> Finding:
        return finding("build-suspect", self._function(kernel), f"kernel `{kernel}` {text}", help)

    def _resources(self, kernel: dict[str, Any], usage: ResourceUsage) -> KernelResources:
        private = kernel["private_memory"] if self._abilities.tells_private_memory else None
        group = kernel["work_group_size"]
        return KernelResources(
            kernel["name"],
            self._abilities.group_limit(group, usage.registers) if usage.registers else group,
            self._abilities.local_memory(kernel["local_memory"]),
            private if usage.stack_bytes is None else usage.stack_bytes,
            usage.registers,
            usage.spill_bytes,
        )

    def _excesses(self, kernel: KernelResources, required: list[int]) -> list[Finding]:
        """Where a kernel asks more than the device has, so that it builds but cannot be run."""
        limits, problems = self._abilities.device.limits, []
        if (kernel.local_memory or 0) > self._abilities.local_limit:
            uses = f"uses {kernel.local_memory:,} bytes of local memory"
            help = "use smaller `__local` arrays on this device"
            problems.append((f"{uses}, and the device has {limits['local_memory']:,}", help))
        if (room := self._abilities.private_limit) and (kernel.private_memory or 0) > room:
            uses = f"uses {kernel.private_memory:,} bytes of private memory"
            help = "keep large arrays in a `__global` buffer"
            problems.append((f"{uses}, and the device allows {room:,}", help))
        known = self._expected.kernels.get(kernel.name)
        if known and known.parameter_size > limits["parameter_size"]:
            has = f"has {known.parameter_size:,} bytes of arguments"
            help = "pass large structs by a `__constant` or `__global` pointer"
            problems.append((f"{has}, and the device allows {limits['parameter_size']:,}", help))
        if known and known.constant_args > limits["constant_args"]:
            has = f"has {known.constant_args} `__constant` arguments"
            help = "make some of them `const __global`"
            problems.append((f"{has}, and the device allows {limits['constant_args']}", help))
        stated = known_sizes(self._program.launch(kernel.name).local_size)
        if size := required if any(required) else stated:
            needs = f"needs work-groups of {_shape(size)}"
            most = self._abilities.group_limit(kernel.work_group_size or 0, kernel.registers)
            sides = self._abilities.found.work_item_sizes
            help = "use smaller work-groups on this device"
            if prod(size) > most:
                allows = f"the device allows it {most} work-items"
                if kernel.registers and most < limits["work_group_size"]:
                    allows += f", as each uses {kernel.registers} registers"
                    help += ", or have the compiler fit the size with `reqd_work_group_size`"
                problems.append((f"{needs}, and {allows}", help))
            elif any(wanted > side for wanted, side in zip(size, sides, strict=False)):
                problems.append((f"{needs}, and the device allows {_shape(sides)}", help))
        return [self._suspect(kernel.name, text, help) for text, help in problems]

    def _differences(self, built: set[str]) -> list[Finding]:
        """Kernels that only the front end found, or only the driver."""
        differences = []
        if unread := self._expected.unread:
            text = f"the built kernels were not compared with the source: {unread}"
            differences.append(finding("build-skipped", self._locator.start(), text))
        for name, kernel in self._expected.kernels.items():
            if name in built:
                continue
            if kernel.certain:
                differences.append(self._suspect(name, "is missing from the built program"))
            else:
                text = f"kernel `{name}` was not built: the driver's macros leave it out"
                differences.append(finding("build-skipped", kernel.span, text))
        if self._expected.complete:
            text = "is in the built program, but clcheck did not find it in the source"
            help = "the driver may have read a different header, or have a macro of its own"
            extra = sorted(built - self._expected.kernels.keys())
            # Names with two underscores are the compiler's, such as those of enqueued blocks.
            differences += [self._suspect(name, text, help) for name in extra if name[:2] != "__"]
        return differences


def _shape(sizes: "list[int] | tuple[int, ...]") -> str:
    return "x".join(map(str, sizes))


def _last_words(outcome: WorkerReplies) -> str:
    """The best account of a failure whose log has no message in a known shape."""
    lines = [line.strip()[:300] for line in outcome.log.splitlines() if line.strip()]
    complaints = [line for line in lines if re.search(r"(?i)error|fail|n't|not\b|invalid", line)]
    said = complaints[0] if complaints else "".join(lines[-1:])
    return f"{outcome.error}: {said}" if said else f"{outcome.error}, with an empty log"
