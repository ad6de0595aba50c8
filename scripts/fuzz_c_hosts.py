"""Feeds damaged C and C++ hosts to their reader, and prints what breaks it.

    python -m scripts.fuzz_c_hosts [COUNT [SEED [FILE...]]]

The hosts are the tests' samples, or else the files. Each must give a result that can be cached,
whose places all lie within it. Nothing may take long.
"""

import pickle
import random
import re
import sys
import time
import traceback
from pathlib import Path

from clcheck.host.c.reader import read
from scripts.fuzz_project import TOO_LONG, damage
from tests.host.c_samples import HOSTS

WORDS = re.compile(r'"[^"\n]*"|\w+|->|::|\S')
STRANGERS = (
    *("0", "-1", "1e999", "1 << 70", "0x" + "f" * 40, "NULL", "{}", "{{1}, 2}", '""', "'\\0'"),
    *("&", "*", "[0]", "()", "...", "this", "sizeof", "void", "auto", "struct", "static", "new"),
    *("break;", "goto x; x:", "return;", "case 1:", "? 1 : k", "[&]{}", "typedef", "template<>"),
    *("\n#if X\n", "\n#else\n", "\n#endif\n", "\n#define k k k\n", '\n#include "k.cl"\n'),
)


def reworded(text, words, rng):
    """Most damage to characters is not C at all, so mostly a word takes another's place."""
    for _ in range(rng.choice((1, 2, 3, 6))):
        old = rng.choice(list(WORDS.finditer(text)))
        new = rng.choice(
            STRANGERS if rng.random() < 0.3 else rng.choice((WORDS.findall(text), words))
        )
        text = f"{text[: old.start()]} {new} {text[rng.choice(old.span()) :]}"
    return text


def check(name, text):
    host = read(name, text, lambda _: None)
    assert pickle.loads(pickle.dumps(host)) == host
    lines = len(re.split(r"\r\n?|\n", text))
    for use in (host.by_name, host.guessed, *(program.use for program in host.programs)):
        for launch in use.launches:
            for span in filter(None, (launch.span, *(each.span for each in launch.arguments))):
                assert 1 <= span.line <= span.end_line <= lines


def fuzz(count, seed, hosts=HOSTS):
    """Each failure, as the input and what it caused."""
    rng = random.Random(seed)
    words = sorted({word for text in hosts.values() for word in WORDS.findall(text)})
    for _ in range(count):
        name = rng.choice(list(hosts))
        text = damage(hosts[name], rng) if rng.random() < 0.2 else reworded(hosts[name], words, rng)
        started = time.process_time()
        try:
            check(name, text)
            assert time.process_time() - started < TOO_LONG, "too slow"
        except Exception:
            yield text, traceback.format_exc()


def main():
    count, seed = (*map(int, sys.argv[1:3]), 0)[:2] if sys.argv[1:] else (20_000, 0)
    hosts = {path: Path(path).read_text(errors="replace") for path in sys.argv[3:]}
    causes = {}
    for text, trace in fuzz(count, seed, hosts or HOSTS):
        place = re.findall(r'File ".*', trace)[-1]
        if causes.setdefault(place, text) is text:
            print(f"{text!r}\n{trace}", flush=True)
    print(f"{count:,} inputs, {len(causes)} kinds of failure")
    sys.exit(bool(causes))


if __name__ == "__main__":
    main()
