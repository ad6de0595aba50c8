"""Headless Neovim, set up as the manual says, uses each feature once. See `neovim.lua`."""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.helpers import need
from tests.projects import COMMAND, Project

HERE = Path(__file__).parent
FILES = {
    "clcheck.toml": "prepend = ['sizes.cl']\n",
    "sizes.cl": "#define RADIUS 2\n",
    "taps.h": """\
typedef struct { float gain; int shift; } tap;
static float weigh(tap one, float value) { return one.gain * value; }
#define HALVED(one) weigh(one, 0.5f)
""",
    "blur.cl": """\
#include "taps.h"
kernel void blur(global float *out, global const tap *taps) {
    const int x = get_global_id(0);
    out[x] = weigh(taps[RADIUS], out[x]);
#ifdef TWICE
    out[x] += weigh(taps[0], 1.0f);
#endif
}
""",
    "host.py": """\
import pyopencl as cl
ctx = cl.create_some_context()
queue = cl.CommandQueue(ctx)
program = cl.Program(ctx, open("blur.cl").read()).build()
out = cl.Buffer(ctx, cl.mem_flags.READ_WRITE, 64)
taps = cl.Buffer(ctx, cl.mem_flags.READ_WRITE, 64)
program.blur(queue, (16,), None, out, taps)
""",
}


def test_neovim(tmp_path):
    project = Project(tmp_path / "project").write(FILES)
    manual = (HERE.parent.parent / "docs" / "editors.md").read_text()
    setup = re.search(r"```lua\n(.*?)```", manual, re.DOTALL)[1]
    assert '{ "clcheck", ' in setup
    command = ", ".join(map(json.dumps, COMMAND))
    (tmp_path / "init.lua").write_text(setup.replace('{ "clcheck", ', f"{{ {command}, "))
    homes = {f"XDG_{it}_HOME": str(tmp_path) for it in ("CONFIG", "DATA", "STATE", "CACHE")}
    done = subprocess.run(
        [need("nvim"), "--headless", "-n", "-u", tmp_path / "init.lua", "-l", HERE / "neovim.lua"],
        cwd=project.folder,
        env=os.environ | homes,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)

    assert seen["definition_in_header"] == "taps.h:2"
    assert seen["definition_of_macro"] == "sizes.cl:1"
    assert seen["definition_from_host"] == "blur.cl:2"
    assert [item.split()[0] for item in seen["references"]] == ["blur.cl:2", "host.py:7"]
    assert seen["document_symbols"] == ["blur.cl:2 [Function] blur"]
    assert seen["workspace_symbols"] == ["taps.h:2 [Function] weigh"]
    assert re.search(r"`taps` +\| read +\| `3`", seen["hover"])
    assert seen["dimmed"] == ["6 comment"]
    assert {"get_global_id", "get_global_size"} <= set(seen["names"])
    assert seen["members"] == ["gain", "shift"]
    assert "float weigh(tap one, float value)" in seen["signature"]
    assert (seen["typo"], seen["fixed"]) == (4, "out[x] = get_global_id(0);")
    assert (seen["launch_in_host"], seen["launch_in_kernel"]) == (7, 2)
    assert "`out` is declared already" in seen["refusal"]
    for name in ("taps.h", "blur.cl"):
        renamed = FILES[name].replace("weigh(", "weighted(").replace("blur(", "smooth(")
        assert project.read(name) == renamed
    assert "program.smooth(queue" in project.read("host.py")
