"""How each format, and the report in Chromium, bears a large result and one ten times as large.

python -m scripts.benchmark_report [SIZE]
"""

import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

from clcheck.output import FORMATS, render
from clcheck.output.merging import merge_results
from clcheck.output.stored import load
from tests.output.browser import Page, launch
from tests.output.samples import crowded, large

SHAPES = {"programs on 4 devices": large, "findings in one file and one log": crowded}


def measure(work):
    """Milliseconds of CPU, and then, since tracing is slow, megabytes at the peak."""
    started = time.process_time()
    work()
    milliseconds = 1000 * (time.process_time() - started)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return milliseconds, peak / 1e6


def formats(result, folder):
    figures = {name: measure(partial(render, result, name)) for name in (*FORMATS, "html")}
    stored = folder / "run.json"
    stored.write_text(render(result, "json"), encoding="utf-8")
    figures["load"] = measure(partial(load, str(stored)))
    figures["merge"] = measure(partial(merge_results, dict.fromkeys("ab", load(str(stored)))))
    return figures


def in_browser(path):
    """The processor time of the page's main thread, which is what a reader waits for."""
    with launch("chromium") as driver:
        page = Page(driver).open("about:blank")
        driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})

        def busy():
            page.settle()
            metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        def search(text):
            page.run("search.value = args[0]; search.dispatchEvent(new Event('input'))", text)

        def show(choice):
            page.run("document.getElementById(`show-${args[0]}`).click()", choice)

        steps = {
            "open": lambda: driver.get(path.as_uri()),
            "filter": lambda: show("errors"),
            "end the filter": lambda: show("all"),
            "search": lambda: search("m77"),
            "search again": lambda: search("m777"),
            "end the search": lambda: search(""),
        }
        before = 0.0
        for name, step in steps.items():
            step()
            after = busy()
            print(f"  Chromium: {name:<16}{1000 * (after - before):6.0f} ms")
            before = after


def main():
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        formats(large(10), folder)  # so that no figure includes an import
        for title, make in SHAPES.items():
            print(f"{size:,} and {10 * size:,} {title}: CPU time, and peak memory")
            result = make(10 * size)
            small, big = formats(make(size), folder), formats(result, folder)
            for step, (ms, mb) in small.items():
                big_ms, big_mb = big[step]
                times = f"{ms:6.0f} {big_ms:6.0f} ms {big_ms / ms:5.1f}x"
                print(f"  {step:<9}{times} {mb:7.1f} {big_mb:6.1f} MB {big_mb / mb:5.1f}x")
            (folder / "run.html").write_text(render(result, "html"), encoding="utf-8")
            in_browser(folder / "run.html")


if __name__ == "__main__":
    main()
