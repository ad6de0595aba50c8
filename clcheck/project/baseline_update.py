"""`--update-baseline`: which old entries a run has shown to be mended, and which it has not."""

import os

from clcheck.catalogue import page, rule_names
from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.project.baseline import Baseline
from clcheck.project.paths import shown
from clcheck.project.patterns import within
from clcheck.project.policy import Policy, partly_read, stops_reading
from clcheck.result import Result


def update_baselines(policy: Policy, result: Result) -> dict[str, int]:
    """Accept a run's findings. Gives the number of entries in each baseline, by its path."""
    if result.failure:
        raise ClcheckError(f"the baseline is left as it was, since {result.failure}")
    sizes = {}
    for path, findings in policy.by_baseline(result.findings).items():
        baseline = Baseline(path, policy.text, policy.owns)
        if os.path.exists(path):
            baseline.load()
        baseline.update(findings, _Run(policy, result, baseline))
        sizes[shown(path)] = len(baseline.entries)
    return sizes


class _Run:
    """What one run can say about the entries of one baseline."""

    def __init__(self, policy: Policy, result: Result, baseline: Baseline) -> None:
        self._policy = policy
        self._baseline = baseline
        self._unsure = partly_read(result.findings, result)
        self._platforms = sorted({device.platform for device in result.devices})
        self._recorded = any(launch.recorded for launch in result.launches)
        self._flags = self._spelt_flags()
        self._included = {path for program in result.programs for path in program.files[1:]}
        self._home = policy.settings(baseline.path).root or baseline.folder
        self._whole = any(within(self._home, folder) for folder in policy.scope.folders)
        self._whole &= not (policy.request.variants or policy.request.excludes)

    def flags(self, rule: str) -> str:
        """The flags that a rule's findings depend on. For a `build` rule the drivers count too."""
        built = rule in rule_names() and page(rule).family == "build"
        return " ".join(self._flags + [f"--device {name}" for name in self._platforms if built])

    def rechecked(self, path: str | None, rule: str) -> bool:
        """Whether the rule saw all of a file; None is a header from outside the project."""
        if rule not in rule_names():
            return False  # a later release's, which someone else in the project may run
        if page(rule).family == "build" and not self._platforms:
            return False
        policy = self._policy
        if path is None:
            return self._whole and not self._unsure and policy.enables(Span(self._home), rule)
        if shown(path) in self._unsure and not stops_reading(rule):
            return False  # the rule may have had no code to look at
        return policy.covers(path) and policy.enables(Span(path), rule)

    def saw_all_users(self, path: str | None) -> bool:
        """Whether each program that includes a file was checked. Only some may show a finding."""
        if path is None or self._whole or shown(path) not in self._included:
            return True
        return path in self._policy.scope.headers and not self._policy.request.excludes

    def _spelt_flags(self) -> list[str]:
        """Those that change what the rules see, in a form that holds on every machine."""
        request, name = self._policy.request, self._baseline.portable
        recipe, options = request.recipe, request.recipe.options
        flags = [
            f"-U {macro}" if value is None else f"-D {macro}={value}"
            for macro, value in sorted(dict(options.defines).items())
        ]
        flags += [f"-I {name(folder)}" for folder in options.include_dirs]
        flags += [f"--std {options.std}"] * bool(options.std) + sorted(options.flags)
        flags += [f"--target {os.path.basename(target)}" for target in sorted(recipe.targets)]
        for _, launch in recipe.launches:
            sizes = {"local-size": launch.local_size, "num-groups": launch.num_groups}
            flags += [f"--{key} {','.join(map(str, size))}" for key, size in sizes.items() if size]
        flags += [f"--config {name(request.config)}"] if request.config else []
        return flags + ["--isolated"] * request.isolated + ["--recording"] * self._recorded
