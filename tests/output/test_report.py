"""The HTML report, in Chromium and in Firefox."""

from collections import Counter
from functools import cache

import pytest
from selenium.webdriver import Keys

from clcheck.output import render
from clcheck.output.changes import compare
from clcheck.result import Result
from tests.output.browser import DESKTOP, PHONE, TABLET, Page, axe_source, launch
from tests.output.samples import FARM, POCL, RACE, RUSTICL, farm, hosted, hostile, large

widths = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])


def since():
    old, new = farm(), farm()
    old.findings.remove(RACE)
    old.builds = [b._replace(status="ok") if b.status == "timeout" else b for b in old.builds]
    old.builds[0] = old.builds[0]._replace(status="crashed")
    new.changes = compare(old, new)
    return new


def unbuilt():
    result = hosted()
    result.builds, result.devices = [], []
    return result


def thousand():
    return large(1000)


def pictured_hostile():
    return hostile(pictured=True)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    @cache
    def written(make):
        path = tmp_path_factory.mktemp("report") / "report.html"
        path.write_text(render(make(), "html"), encoding="utf-8")
        return path.as_uri()

    return written


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with launch(request.param) as driver:
        yield driver


@pytest.fixture
def show(browser, written):
    """Opens the report of a sample, and fails the test if its script throws."""
    errors = []
    handler = browser.script.add_javascript_error_handler(errors.append)
    yield lambda make=farm, size=DESKTOP: Page(browser).open(written(make), size)
    browser.script.remove_javascript_error_handler(handler)
    assert errors == []


def programs(page):
    return page.run("return seen('.matrix tbody tr').map((row) => row.dataset.name)")


def only_chromium(browser):
    if browser.name != "chrome":
        pytest.skip("only Chromium can be told this while it runs")


@widths
@pytest.mark.parametrize("query", ["", "q=generated", "device=NVIDIA+H200"])
def test_every_log_link_shows_its_line_of_source(show, size, query):
    page = show(size=size)
    page.filter(query)
    landings = page.run("""
        const landings = [];
        for (const link of seen(".log a")) {
          link.scrollIntoView({ block: "center" });
          link.click();
          await frames(2);
          const line = document.querySelector(".hunk pre.here");
          const path = line.closest(".file").querySelector("h3").textContent;
          landings.push(`${path}:${line.dataset.line}${uncovered(line) ? "" : " is covered"}`);
        }
        return landings;
    """)
    macro = ["k/scan.cl:6", "k/m.h:2", "k/m.h:1"]
    expected = {
        "": ["k/blur.cl:6", *["k/link.cl:32"] * 4, *macro * 6],
        "q=generated": ["k/blur.cl:6"],
        "device=NVIDIA+H200": ["k/link.cl:32", *macro],
    }
    assert landings == expected[query]


EVERY = ["k/blur.cl [fast]", "k/deep.cl", "k/link.cl", "k/clean.cl", "k/scan.cl"]
EVERY += ["k/blur.cl [exact]"]
FAST, DEEP, LINK, CLEAN, SCAN, EXACT = EVERY
# By address: the programs, and how many findings, builds and columns of devices are left
FILTERED = {
    "show=problems": (EVERY, 8, 14, 6),
    "show=errors": (EVERY, 6, 14, 6),
    "show=split": ([FAST, DEEP, LINK], 6, 18, 6),
    "show=new": ([DEEP, SCAN], 1, 1, 6),
    f"device={RUSTICL}": (EVERY, 3, 6, 1),
    f"device={POCL}&show=errors": ([LINK, CLEAN, SCAN], 2, 3, 1),
    "rule=divergent-barrier": ([FAST, EXACT], 1, 0, 6),
    "rule=double-literal": ([FAST], 1, 0, 6),
    "rule=build-error&device=NVIDIA H200": ([LINK, SCAN], 2, 2, 1),
    "q=rusticl": (EVERY, 3, 6, 1),
    "q=rusticl crashed": ([DEEP], 0, 1, 1),
    "q=pocl crashed": ([CLEAN], 0, 1, 1),
    "q=nvidia crashed": ([], 0, 0, 0),
    "q=divergent-barrier": ([FAST, EXACT], 1, 0, 6),
    "q=timeout": ([DEEP], 0, 1, 6),
    "q=skipped": ([CLEAN], 0, 1, 6),
    "q=exact": ([EXACT], 3, 6, 6),
    "q=STACK overflow": ([DEEP], 0, 1, 6),
    "device=gone&show=nothing": (EVERY, 8, 37, 6),
    "": (EVERY, 8, 37, 6),
}
# Each figure on the page, with the number of things that it stands for
COUNTS = r"""
    const sum = (label) =>
      (label.textContent.match(/\d+/g) ?? []).reduce((total, n) => total + Number(n), 0);
    const count = (selector, root = document) => root.querySelectorAll(selector).length;
    const items = (id) => [...document.querySelectorAll(`#${id} .item`)]
      .filter((item) => getComputedStyle(item).display !== "none").length;
    const cells = ({ device }) =>
      count(`.matrix tr:not([hidden]) > td[data-device="${device}"] a:not(.debug)`);
    const tally = (holder) => sum(holder.querySelector(".tally"));
    return [
      ...seen("[data-count]").map((label) =>
        [label.dataset.count, parseInt(label.textContent), items(label.dataset.count)]),
      ...seen(".file, .program").map((card) =>
        [card.querySelector("h3").textContent, tally(card), count(".item:not([hidden])", card)]),
      ...seen("th:has(.tally)").map((head) => ["column", tally(head), cells(head.dataset)]),
    ];
"""


@widths
def test_counts_and_rows_agree_for_every_filter(show, size):
    page = show(since, size)
    for query, (rows, findings, builds, columns) in FILTERED.items():
        page.filter(query)
        assert programs(page) == rows, query
        assert len(page.texts(".finding")) == findings, query
        assert page.texts("nav [data-count=builds]")[0].split()[0] == str(builds), query
        cells = page.texts(".matrix td:not([data-device='0'])")
        assert len(cells) == columns * len(rows), query
        assert [count for count in page.run(COUNTS) if count[1] != count[2]] == [], query


def test_a_programs_static_cell_follows_the_filter(show):
    page = show()
    cells = ".matrix td[data-device='0']"
    before = page.texts(cells)
    page.choose("rule", "divergent-barrier")
    assert page.texts(cells) == ["1 error", "1 error"]
    page.click("#clear")
    assert page.texts(cells) == before and before[0] == "3 errors, 1 warning"


def test_a_kernels_name_is_found_without_builds(show):
    page = show(unbuilt)
    page.press("/", "deep")
    assert programs(page) == ["k/deep.cl"]
    assert page.texts(".kernel h3") == page.texts(".entry .name") == ["deep"]


@widths
def test_back_restores_the_view(show, size):
    def view():
        return page.run("""
            return [location.hash, scrollY, Object.fromEntries(new FormData(filters)),
                    seen(".item").map((item) => item.id)]
        """)

    page = show(size=size)
    page.choose("device", RUSTICL)
    page.press("/", "failed")
    page.click("#p3 [data-device='2'] a")
    page.run("document.querySelector('.build.here .log a').focus(); await frames()")
    before, link = view(), page.driver.switch_to.active_element
    page.press(Keys.ENTER)
    assert page.texts("pre.here") == ["float y = helper(1);"] and page.in_view("pre.here")
    shared = page.driver.current_url
    page.back()
    assert view() == before and before[2]["q"] == "failed"
    assert page.driver.switch_to.active_element == link
    page.back()
    page.back()  # over the whole search, not one letter of it
    assert view()[2] == {"show": "all", "device": RUSTICL, "rule": "", "q": ""}

    page.open(shared, size).settle()
    assert view()[2:] == before[2:] and page.in_view("pre.here")


def test_a_link_to_what_the_filters_hide_keeps_them(show):
    page = show()
    page.choose("show", "errors")
    page.click("#p1 .status.ok")
    assert page.in_view(".build.here.linked")
    assert page.driver.current_url.endswith("#b1-1?show=errors")


def test_the_search_key_and_the_filters_do_not_move_the_page(show):
    page = show()
    page.click("nav [href='#builds']")
    page.run("scrollBy(0, 130); await frames()")
    top = "return Math.round(document.getElementById('b1-2').getBoundingClientRect().top)"
    start = page.run(top)
    page.press("/")
    assert page.driver.switch_to.active_element == page.find("#search")
    assert page.run(top) == start
    page.choose("show", "errors")
    assert abs(page.run(top) - start) <= 1


def test_the_keyboard_alone_reaches_a_log_and_its_source(show):
    page = show()
    page.press("/")
    for wanted in (".matrix .failed", ".log a"):
        for _ in range(20):
            page.driver.switch_to.active_element.send_keys(Keys.TAB)
            if page.run("return document.activeElement.matches(args[0])", wanted):
                break
        page.press(Keys.ENTER)
    assert page.texts("pre.here:focus") == ["out[0] = 0.5 * missing;"]
    assert "undeclared 'missing'" in page.texts("pre.here + .finding.here")[0]


@pytest.mark.parametrize("size", [DESKTOP, TABLET, PHONE])
def test_the_first_screen_has_a_program_with_all_its_devices(show, size):
    page = show(size=size)
    assert page.run("return seen('#p1 th a, #p1 .status').map(uncovered)") == [True] * 8
    assert page.run(
        "const page = document.documentElement; return page.scrollWidth <= page.clientWidth"
    )


def test_figures_come_with_their_meaning(show):
    page = show()
    assert page.texts(".matrix thead .tally")[0] == "4 ok, 2 failed"  # and not the debug build
    assert page.texts(".legend dt") == ["suspect", "crashed", "timeout", "skipped", "debug"]
    page.click("#p6 th a")
    assert "without __local arguments" in page.texts(".resources thead")[0]
    mesa, nvidia = (page.texts(f".resources [data-device='{n}'] td") for n in (2, 4))
    assert mesa[2] == "32Mesa often runs larger groups than it reports"
    assert nvidia == [FARM[3], "16 KiB of 32 KiB", "256 of 1024", "64 bytes", "40", "8 bytes"]


def test_marks_pictures_contracts_and_rules(show):
    page = show()
    assert "barrier(CLK_LOCAL_MEM_FENCE)" in page.texts(".hunk mark.error")
    assert page.texts(".strip .deed") == ["read", "write", "read", "write"]
    assert page.texts(".bytes .differs") == ["position ≠"] * 2
    page.click(".entry a.name")
    assert page.texts(".kernel.here .contract td")[:4] == ["in", "read", "n + taps - 1", "6"]
    page.click("[href='#rule-divergent-barrier']")
    assert page.texts(".rule.here h4") == ["Bad", "Good"]
    assert page.texts(".rule.here mark") == ["barrier(CLK_LOCAL_MEM_FENCE); // here"]


def test_what_is_new_is_marked(show):
    page = show(since)
    assert page.texts("h1") == ["New: 1 failing build and 1 warning"]
    assert page.texts("#changes .status") == ["new", "new", "mended"]
    assert page.texts(".matrix .status:has(.fresh)") == ["timeout new"]
    page.click("#changes [href^='#f']")
    assert page.in_view(".finding.here .fresh")


@pytest.mark.parametrize("make", [since, unbuilt, pictured_hostile])
def test_every_link_has_one_target(show, make):
    ids, links = show(make).run("""
        return [[...document.querySelectorAll("[id]")].map((element) => `#${element.id}`),
                [...document.links].map((link) => link.getAttribute("href"))]
    """)
    assert max(Counter(ids).values()) == 1
    assert len(links) > 10 and set(links) <= set(ids)


@pytest.mark.parametrize(("size", "theme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_axe_finds_nothing_serious(show, size, theme):
    axe = axe_source()
    page = show(since, size)
    page.choose("theme", theme)
    page.click(".log a")
    page.run("for (const d of document.querySelectorAll('details')) d.open = true; scroll(0, 0)")
    page.driver.execute_script(axe)
    violations = page.run("""
        const { violations } = await axe.run({ resultTypes: ["violations"] });
        return violations.filter(({ impact }) => ["serious", "critical"].includes(impact))
          .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
    """)
    assert violations == []


def test_a_report_of_nothing(show):
    page = show(Result)
    page.press("/")
    assert page.texts("h1, nav, #filters") == ["Nothing wrong"]


def test_a_log_with_a_script_stays_text(show):
    page = show(pictured_hostile)
    page.run("for (const d of document.querySelectorAll('details')) d.open = true; await frames()")
    assert page.driver.title == "clcheck: The check could not be completed"
    assert page.run("return document.scripts.length") == 1
    assert page.run("return performance.getEntriesByType('resource').length") == 0
    places = (
        ".build .log, .hunk pre, .matrix tbody th, #devices h3, #doctor h3, .resources tbody th"
    )
    for place in [*places.split(", "), ".strip", ".bytes", ".contract", ".entry .name"]:
        assert "<script>document.title='owned'</script>" in page.texts(place)[0]


def test_links_and_filters_work_without_scripts(show, browser):
    only_chromium(browser)
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page = show()
        page.find("label:has(#show-split)").click()
        assert programs(page) == [FAST, DEEP, LINK] and not page.find("#search").is_displayed()
        page.find(".matrix .status.failed").click()
        page.find(":target .log a").click()
        assert page.in_view("pre:has(> :target)")
        page.find("label:has(#show-all)").click()
        page.run("scroll(0, 0)")
        page.find("#p6 th a").click()
        assert "16 KiB of 32 KiB" in page.texts(".resources td")
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def test_a_thousand_programs_on_four_devices(show):
    page = show(thousand)
    page.click(".matrix tbody tr:last-child td:last-child a")
    assert page.in_view(".build.here")
    page.back()
    assert page.in_view(".matrix tbody tr:last-child") and page.in_view(".matrix thead")
    page.click("#p100 .status.failed")
    page.click(".build.here .log a")
    assert page.in_view("pre.here")
    page.filter("q=m777_3")
    assert programs(page) == ["kernels/m00777.cl"]
