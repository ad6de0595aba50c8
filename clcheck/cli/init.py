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
    from clcheck.init.proposal import Draft


@click.command()
@click.argument("folder", default=".", type=click.Path(exists=True, file_okay=False))
@click.option("--print", "printing", is_flag=True, help="Print the file, and write nothing.")
@click.option("--force", is_flag=True, help="Write it even if there is a configuration.")
def init(folder: str, printing: bool, force: bool) -> None:
    """Look at a project, and write a clcheck.toml to start from."""
    from clcheck.init.trials import draft_for

    root = os.path.abspath(folder)
    if not (printing or force) and (existing := configuration_in(root)):
        remedy = "`--print` shows a fresh start, and `--force` writes it"
        raise ClcheckError(f"{shown(existing)} configures this project already; {remedy}")
    draft = draft_for(root)
    if printing:
        terminal.write(draft.text(), for_people=False)
    else:
        path = shown(os.path.join(root, "clcheck.toml"))
        write_atomically(path, draft.text().encode("utf-8", "surrogateescape"))
        terminal.write(f"Wrote {terminal.printable(path)}.\n", error=True)
    terminal.write(_summary(draft), error=True)


def _summary(draft: "Draft") -> str:
    from clcheck.catalogue import Selection
    from clcheck.engine.plan import make_plan
    from clcheck.engine.project import lint_plan
    from clcheck.init.trials import request_for
    from clcheck.output.wording import count

    reading = Selection(("syntax", "language"))
    plan = make_plan([draft.survey.root], request_for(draft)._replace(selection=reading))
    result = plan.finish(lint_plan(plan))
    errors = sum(item.severity == "error" for item in result.findings)
    lines = [f"It covers {count(len(plan.programs), 'program')}."]
    if macros := sorted({name for needs in draft.needs.values() for name in needs.host_macros}):
        lines.append(
            f"The host must supply {', '.join(macros)}. Lint takes their values as unknown."
        )
    if errors:
        left = count(errors, "error")
        lines.append(
            f"{left} would stop a build: in the kernels, or for lack of what the host adds."
        )
    return "\n".join([*lines, "Next, run `clcheck lint`.\n"])
