"""A result that is not whole says so: shards that are missing, and findings that are cut."""

import json

from clcheck.findings import Finding, Span
from clcheck.output import emit, render
from clcheck.result import Result
from tests.projects import kernel


def sharded(project, total):
    project.write({"a.cl": kernel(), "b.cl": kernel()})
    for n in range(1, total + 1):
        project.write({f"{n}.json": json.dumps(project.json("--shard", f"{n}/{total}"))})
    return project


def test_a_report_names_the_shards_that_it_lacks(project):
    done = sharded(project, 3).run("report", "1.json", "1.json", "--exit-zero")
    assert done.exit_code == 2 and "shards 2/3 and 3/3 are missing" in done.stderr
    assert "No findings" not in done.output
    assert project.run("report", "1.json", "2.json", "3.json").exit_code == 0


def test_shards_can_be_merged_in_steps(project):
    part = sharded(project, 3).run("report", "1.json", "3.json", "--format", "json")
    assert part.exit_code == 2 and "shard 2/3 is missing" in part.stderr
    assert (
        project.write({"part.json": part.stdout}).run("report", "part.json", "2.json").exit_code
        == 0
    )


def many(warnings):
    """In the order of their lines, so that the gravest come last."""
    kinds = [("numeric", "warning")] * warnings + [("concurrency", "warning"), ("syntax", "error")]
    return Result(
        [Finding(kind[0], *kind, "", Span("a.cl", line)) for line, kind in enumerate(kinds, 1)]
    )


def test_github_gets_the_gravest_first_and_is_told_what_it_will_not_show(project):
    notice, *lines = render(many(12), "github").splitlines()
    assert notice.startswith("::notice") and "leaves out 3 warnings" in notice
    assert "(syntax)" in lines[0] and "(concurrency)" in lines[1]
    assert sum("(numeric)" in line for line in lines) == 12
    assert "::notice" not in render(many(9), "github")


def test_sarif_keeps_the_gravest_25_000(project, capsys):
    emit(many(25_001), "sarif")
    said = capsys.readouterr()
    (run,) = json.loads(said.out)["runs"]
    assert len(run["results"]) == 25_000
    assert [result["ruleId"] for result in run["results"][:2]] == ["syntax", "concurrency"]
    (notification,) = run["invocations"][0]["toolExecutionNotifications"]
    assert "leaves out 3 warnings" in notification["message"]["text"] in said.err
