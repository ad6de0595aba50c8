"""The machinery of fixing, with made-up rules; test_fixes_of_rules.py tries the real ones."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from clcheck.engine.fixes import fix_files
from clcheck.errors import ClcheckError
from clcheck.files import read_text
from clcheck.findings import Edit, Finding, Fix, Span, merge
from clcheck.output.diff import print_diff
from clcheck.project.program import Source
from clcheck.result import CheckedProgram, Result
from clcheck.sources import Places


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def checker(rules, paths=("a.cl",), *, safe=True, texts=None):
    """Each rule is a pattern with its replacement, or with None for an error that has no fix."""

    def check(overlay):
        findings = []
        for path in paths:
            unsaved = (texts or {}) | overlay
            text = unsaved[path] if path in unsaved else read_text(path)
            places = Places(Source(path), text)
            for pattern, new in rules.items():
                for match in re.finditer(f"(?=({pattern}))", text):
                    span = Span(path, *places.at(match.start(1)), *places.at(match.end(1)))
                    if new is None:
                        findings.append(Finding(pattern, "syntax", "error", "", span))
                    else:
                        fix = Fix("", (Edit(span, match.expand(new)),), safe)
                        findings.append(Finding(pattern, "numeric", "warning", "", span, fix=fix))
        programs = [CheckedProgram(paths[0], None, tuple(paths))]
        return Result(merge(findings), programs, texts=dict(texts or {}))

    return check


def fix(data, rules, **options):
    Path("a.cl").write_bytes(data)
    result, _ = fix_files(checker(rules, **options), unsafe=False, write=True)
    return Path("a.cl").read_bytes(), result


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_all_other_bytes_are_kept(end, mark):
    before = mark + b"old /* \xe9 \xf0\x9f\x98\x80\f */ old" + end + b"old\n\xff"
    after, result = fix(before, {"old": "x\ny"})
    assert after == before.replace(b"old", b"x" + end + b"y")
    assert (result.fixed, result.findings) == (3, [])


def test_mode_and_link_are_kept_and_a_file_with_two_names_is_fixed_once():
    Path("real.cl").write_text("old old")
    os.chmod("real.cl", 0o750)
    os.symlink("real.cl", "a.cl")
    result, changes = fix_files(
        checker({"old": "newer"}, ("a.cl", "real.cl")), unsafe=False, write=True
    )
    assert (result.findings, list(changes)) == ([], ["a.cl"])
    assert Path("real.cl").read_text() == "newer newer"
    assert os.stat("real.cl").st_mode & 0o777 == 0o750
    assert os.path.islink("a.cl") and sorted(os.listdir()) == ["a.cl", "real.cl"]


def test_unsafe_fixes_wait_to_be_asked_for():
    assert fix(b"old", {"old": "new"}, safe=False)[0] == b"old"
    fix_files(checker({"old": "new"}, safe=False), unsafe=True, write=True)
    assert Path("a.cl").read_text() == "new"


def test_overlapping_fixes_take_turns():
    assert fix(b"a+b+c+d", {r"(\w+)\+(\w+)": r"\2_\3"})[0] == b"a_b_c_d"


def test_one_edit_that_two_findings_ask_for_is_made_once():
    rules = {r"\A(?=a)": "#pragma\n", r"\A(?=ab)": "#pragma\n"}
    assert fix(b"ab", rules)[0] == b"#pragma\nab"


@pytest.mark.parametrize("line", [0, 3, 7])
def test_a_fix_that_breaks_the_build_is_taken_back(line):
    lines = [b"old;"] * 8
    lines[line] = b"fragile old;"
    after, result = fix(b"\n".join(lines), {"old": "new\n", "fragile new": None})
    assert after.count(b"new") == result.fixed == 7 and b"fragile old" in after
    assert [(finding.rule, finding.fix) for finding in result.findings] == [("old", None)]


def test_a_fix_that_never_settles_changes_nothing():
    with pytest.raises(ClcheckError, match="does not settle"):
        fix(b"x", {"x": "(x)"})
    assert Path("a.cl").read_text() == "x"


def test_standard_input_does_not_overwrite_the_file_that_it_is_named_after():
    after, result = fix(b"on disk", {"old": "new"}, texts={"a.cl": "old"})
    assert (after, result.texts) == (b"on disk", {"a.cl": "new"})


def test_a_file_that_is_saved_meanwhile_is_not_overwritten():
    Path("a.cl").write_text("old")

    def check(overlay):
        if overlay:
            Path("a.cl").write_text("saved by the editor")
        return checker({"old": "new"})(overlay)

    with pytest.raises(ClcheckError, match="changed while it was checked"):
        fix_files(check, unsafe=False, write=True)
    assert Path("a.cl").read_text() == "saved by the editor"


def test_one_read_only_file_stops_all_writing():
    Path("b.h").write_text("old")
    os.chmod("b.h", 0o444)
    with pytest.raises(ClcheckError, match=r"b\.h is read-only"):
        fix(b"old", {"old": "new"}, paths=("a.cl", "b.h"))
    assert Path("a.cl").read_text() == "old"


def test_git_applies_the_diff(capsysbinary):
    before = b"\xef\xbb\xbfold\r\n// \xe9\f\r\nold"
    Path("a b.cl").write_bytes(before)
    _, changes = fix_files(checker({"old": "new"}, ("a b.cl",)), unsafe=False, write=False)
    assert Path("a b.cl").read_bytes() == before
    print_diff(changes)
    subprocess.run(["git", "apply"], input=capsysbinary.readouterr().out, check=True)
    assert Path("a b.cl").read_bytes() == before.replace(b"old", b"new")
