"""`clcheck rules`: the list of rules."""

import click

from clcheck.catalogue import FAMILIES, page, rule_names
from clcheck.cli.options import format_option


@click.command()
@click.argument("families", nargs=-1, metavar="[FAMILY]...", type=click.Choice(FAMILIES))
@format_option(("text", "json"))
def rules(families: tuple[str, ...], format: str) -> None:
    """List the rules, or those of some families."""
    from clcheck.output import manual, terminal

    pages = [about for about in map(page, rule_names()) if about.family in (families or FAMILIES)]
    terminal.write(manual.rule_json(pages) if format == "json" else manual.rule_table(pages))
