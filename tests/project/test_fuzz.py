from clcheck.engine.planner import make_plan
from clcheck.project.settings import Request
from scripts.fuzz_project import CONFIG, FILES, HOSTS, fuzz, kernels_in


def test_the_samples_are_whole_before_they_are_damaged(project):
    project.write(FILES | {"clcheck.toml": CONFIG})
    assert [program.name for program in make_plan(["."], Request()).programs] == ["joined"]
    assert [len(kernels_in(name, text, {})) for name, text in HOSTS.items()] == [2, 4, 1]


def test_damaged_configurations_and_hosts(project):
    assert list(fuzz(600, seed=1)) == []
