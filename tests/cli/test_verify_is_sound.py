import json
from pathlib import Path

from click.testing import CliRunner

from clcheck.cli import main


def test_no_hidden_race_is_proved_away():
    path = Path(__file__).with_name("never_race_free.cl")
    done = CliRunner().invoke(main, ["verify", str(path), "--local-size=64", "--format=json"])
    verdicts = [kernel["verdict"] for kernel in json.loads(done.stdout)["kernels"]]
    assert len(verdicts) == path.read_text().count("kernel void")
    assert set(verdicts) == {"racy", "unknown"}
