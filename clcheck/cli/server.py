"""`clcheck server`: the language server."""

import os
import sys

import click


@click.command()
@click.option("--stdio", is_flag=True, hidden=True)  # some clients always pass it
def server(stdio: bool) -> None:
    """Serve an editor, by the Language Server Protocol on standard input and output."""
    from lsprotocol.types import SHUTDOWN

    from clcheck.server.protocol import make_server

    served, shutdowns = make_server(), list[None]()
    served.feature(SHUTDOWN)(lambda params: shutdowns.append(params))
    # pygls closes its stream on `exit`, and the command line still has to flush its own.
    try:
        served.start_io(stdout=os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    finally:
        served.worker.stop()
    sys.exit(0 if shutdowns else 1)  # as the protocol asks
