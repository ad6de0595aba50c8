"""Where the system's dynamic linker finds a library."""

import os


def find_library(name: str) -> str | None:
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), "/usr/lib/x86_64-linux-gnu"]
    return next(filter(os.path.isfile, (os.path.join(f, name) for f in folders if f)), None)
