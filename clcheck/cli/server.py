"""`clcheck server`: the language server."""

import click


@click.command()
@click.option("--stdio", is_flag=True, hidden=True)  # some clients always pass it
def server(stdio: bool) -> None:
    """Serve an editor, by the Language Server Protocol on standard input and output."""
    from clcheck.server.protocol import make_server

    make_server().start_io()
