"""`clcheck explain`: one rule's page."""

import click

from clcheck.catalogue import FAMILIES, check_rule_name, page, rule_names
from clcheck.errors import ClcheckError


def _complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    return [name for name in rule_names() if name.startswith(typed)]


@click.command()
@click.argument("rule", shell_complete=_complete)
def explain(rule: str) -> None:
    """Say what a rule finds and why, with examples."""
    from clcheck.output import manual, terminal

    if rule in FAMILIES and rule not in rule_names():
        raise ClcheckError(f"`{rule}` is a family; `clcheck rules {rule}` lists its rules")
    check_rule_name(rule, families=False)
    terminal.write(manual.page_text(page(rule)))
