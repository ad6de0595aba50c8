"""How the formats, and the HTML report in Chromium, bear 1,000 programs on 4 devices.

python -m scripts.benchmark_report [PROGRAMS]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from clcheck.output import FORMATS, render
from clcheck.output.merging import merge_results
from clcheck.output.stored import load
from tests.output.samples import large


def timed(name, work):
    started = time.process_time()
    outcome = work()
    size = f"{len(outcome) / 1e6:6.1f} MB" if isinstance(outcome, str) else ""
    print(f"{name:<28}{1000 * (time.process_time() - started):6.0f} ms of CPU {size}")
    return outcome


def in_browser(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy():
            page.evaluate("new Promise(r => requestAnimationFrame(() => setTimeout(r)))")
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        def search(text):
            page.evaluate(
                "t => { search.value = t; search.dispatchEvent(new Event('input')) }", text
            )

        steps = {
            "open": lambda: page.goto(path.as_uri()),
            "filter": lambda: page.evaluate("document.getElementById('show-errors').click()"),
            "end the filter": lambda: page.evaluate("document.getElementById('show-all').click()"),
            "search": lambda: search("m77"),
            "search again": lambda: search("m777"),
            "end the search": lambda: search(""),
        }
        before = 0.0
        for name, step in steps.items():
            step()
            after = busy()
            print(f"{'Chromium: ' + name:<28}{1000 * (after - before):6.0f} ms of CPU")
            before = after


def main():
    result = large(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
    with tempfile.TemporaryDirectory() as folder:
        for format in (*FORMATS, "html"):
            text = timed(format, lambda format=format: render(result, format))
            Path(folder, f"run.{format}").write_text(text, encoding="utf-8")
        stored = timed("load", lambda: load(f"{folder}/run.json"))
        timed("merge", lambda: merge_results({"a": stored, "b": stored}))
        in_browser(Path(folder, "run.html"))


if __name__ == "__main__":
    main()
