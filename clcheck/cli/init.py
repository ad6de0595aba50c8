"""`clcheck init`."""

import os
from typing import TYPE_CHECKING

import click

from clcheck.errors import ClcheckError
from clcheck.files import write_atomically
from clcheck.output import terminal
from clcheck.project.discovery import configuration_in
from clcheck.project.paths import shown

if TYPE_CHECKING:
    from clcheck.init.trials import Proposed

MOST_NAMED = 10  # macros, in the summary


@click.command()
@click.argument("folder", default=".", type=click.Path(exists=True, file_okay=False))
@click.option("--print", "printing", is_flag=True, help="Print the file, and write nothing.")
@click.option("--force", is_flag=True, help="Write it even if there is a configuration.")
def init(folder: str, printing: bool, force: bool) -> None:
    """Look at a project, and write a clcheck.toml to start from."""
    from clcheck.init.trials import propose

    root = os.path.abspath(folder)
    if not (printing or force) and (existing := configuration_in(root)):
        remedy = "`--print` shows a fresh start, and `--force` writes it"
        raise ClcheckError(f"{shown(existing)} configures this project already; {remedy}")
    proposed = propose(root)
    text = proposed.proposal.text()
    if printing:
        terminal.write(text, for_people=False)
    else:
        path = shown(os.path.join(root, "clcheck.toml"))
        write_atomically(path, text.encode("utf-8", "surrogateescape"))
        terminal.write(f"Wrote {terminal.printable(path)}.\n", error=True)
    terminal.write(_summary(proposed), error=True)


def _summary(proposed: "Proposed") -> str:
    from clcheck.output.wording import count

    programs, kernels = count(proposed.programs, "program"), count(proposed.kernels, "kernel")
    lines = [f"It covers {programs}, with {kernels}."]
    if macros := sorted(proposed.proposal.host_macros):
        names = ", ".join(macros) if len(macros) <= MOST_NAMED else count(len(macros), "macro")
        lines.append(f"The host must supply {names}. Lint takes their values as unknown.")
    if proposed.errors:
        left = count(proposed.errors, "error")
        lines.append(
            f"{left} would stop a build: in the kernels, or for lack of what the host adds."
        )
    return "\n".join([*lines, "Next, run `clcheck lint`.\n"])
