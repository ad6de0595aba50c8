"""The HTML report, in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from clcheck.findings import Span
from clcheck.output import render
from clcheck.output.highlight import highlight
from clcheck.result import Build, Result
from tests.helpers import need
from tests.output.samples import UNDECLARED, hostile, large, sample, span


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report, and fails the test if the page complains or fetches anything."""
    troubles = []

    def show(result, **options):
        path = tmp_path / "report.html"
        path.write_text(render(result, "html"), encoding="utf-8")
        page = browser.new_page(**options)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or troubles.append(r.url))
        page.goto(path.as_uri())
        return page

    yield show
    for context in browser.contexts:
        context.close()
    assert troubles == []


def programs(page):
    return page.locator(".matrix tbody tr:visible th a")


def choose(page, label):
    page.locator("label").get_by_text(label, exact=True).click()


@pytest.mark.parametrize("scripts", [True, False])
def test_verdict_matrix_and_filters(show, scripts):
    page = show(sample(), java_script_enabled=scripts)
    expect(page.locator("h1")).to_have_text("2 of 3 programs fail on at least one device")
    expect(programs(page)).to_have_text(["k/blur.cl", "k/deep.cl", "k/clean.cl"])
    expect(page.locator(".matrix tbody tr").first.locator(".status")).to_have_text(
        ["1 error, 1 warning", "ok", "failed"]
    )
    expect(page.locator("#search")).to_be_visible(visible=scripts)
    for label, rows, findings in [("Problems", 2, 3), ("Errors", 2, 2), ("Disagreements", 1, 1)]:
        choose(page, label)
        expect(programs(page)).to_have_count(rows)
        expect(page.locator(".finding:visible")).to_have_count(findings)


@pytest.mark.parametrize("scripts", [True, False])
def test_links_lead_from_the_matrix_to_the_log_to_the_source(show, scripts):
    page = show(sample(), java_script_enabled=scripts)
    page.locator(".matrix .failed.status").click()
    page.locator(":target .log a").click()
    expect(page.locator(":target")).to_contain_text("use of undeclared 'missing'")
    expect(page.locator(":target")).to_be_in_viewport()
    page.locator(".matrix .skipped.status").click()  # its section starts folded
    expect(page.locator(":target").get_by_text("it lacks CL2.0")).to_be_in_viewport()


def test_a_build_links_to_findings_that_its_log_does_not_word(show):
    found = UNDECLARED._replace(rule="build-suspect", message="kernel `blur` is too large")
    result = sample()
    result.findings.append(found)
    result.builds[0] = result.builds[0]._replace(status="suspect", findings=(found,))
    page = show(result)
    page.locator(".matrix .suspect.status").click()
    page.locator(":target").get_by_role("link", name="k/blur.cl:6").click()
    expect(page.locator(":target")).to_contain_text("is too large")


@pytest.mark.parametrize("scripts", [True, False])
def test_keyboard_alone_reaches_a_log_and_its_source(show, scripts):
    page = show(sample(), java_script_enabled=scripts)
    for wanted in (".matrix .failed.status", ".log a"):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{wanted}:focus").count():
                break
        page.keyboard.press("Enter")
    expect(page.locator(".finding:target")).to_contain_text("use of undeclared 'missing'")


def test_every_link_has_one_target(show):
    page = show(sample())
    ids = page.eval_on_selector_all("[id]", "all => all.map(e => '#' + e.id)")
    links = page.eval_on_selector_all("a", "all => all.map(e => e.getAttribute('href'))")
    assert len(ids) == len(set(ids))
    assert len(links) > 20 and set(links) <= set(ids)


def test_search_by_keyboard(show):
    page = show(sample())
    page.keyboard.press("/")
    page.keyboard.type("STACK overflow")
    expect(programs(page)).to_have_text(["k/deep.cl"])
    expect(page.locator("#programs output")).to_have_text("1 of 3")
    expect(page.locator(".file:visible")).to_have_count(0)
    page.fill("#search", "")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowRight")
    expect(programs(page)).to_have_count(2)


def test_a_link_to_what_a_search_hides_ends_the_search(show):
    page = show(sample())
    page.fill("#search", "generated")
    page.locator(".log a").click()
    expect(page.locator(".finding:target")).to_be_in_viewport()


def test_source_marks_and_resource_bars(show):
    page = show(sample())
    expect(page.locator("mark.error")).to_have_text(["barrier(CLK_LOCAL_MEM_FENCE)", "missing"])
    expect(page.locator(".bar")).to_have_text(["16 KiB of 32 KiB", "256 of 1024"])
    expect(page.locator(".bar").first).to_have_css("--p", "50%")


def test_themes_and_a_narrow_screen(show):
    page = show(sample(), color_scheme="dark", viewport={"width": 375, "height": 700})
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    choose(page, "Light")
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_log_with_a_script_stays_text(show):
    page = show(hostile())
    assert page.title() == "clcheck: The check could not be completed"
    expect(page.locator("script")).to_have_count(1)
    for place in (".build .log", ".hunk pre", ".matrix tbody th", "#devices h3", "#doctor h3"):
        expect(page.locator(place).first).to_contain_text("<script>document.title='owned'</script>")


def test_a_thousand_programs_on_four_devices(show):
    page = show(large(1000))
    assert page.locator(".matrix tbody tr").count() == 1000
    assert page.locator(".matrix tbody tr:nth-child(-n+100)[data-split]").count() == 100
    page.locator(".matrix tbody tr:last-child").scroll_into_view_if_needed()
    expect(page.locator(".matrix thead")).to_be_in_viewport()
    page.locator(".matrix tbody tr:last-child td:last-child a").click()
    expect(page.locator(".build:target")).to_be_in_viewport()
    page.fill("#search", "m777_3")
    expect(page.locator(".matrix tbody tr:not([hidden]) th")).to_have_text("kernels/m00777.cl")


def test_each_repeat_of_a_message_links_to_its_own_line():
    findings = tuple(UNDECLARED._replace(span=span(line, 1, 2)) for line in (2, 5))
    log = "\n".join(f"input.cl:{line}:1: error: {UNDECLARED.message}" for line in (5, 2, 5))
    build = Build("a", None, "B", "failed", log, findings=findings)
    html = render(Result(list(findings), builds=[build]), "html")
    assert html.count('href="#f2">input.cl:5:1') == 2
    assert 'href="#f1">input.cl:2:1' in html


def test_highlighting_an_excerpt_that_starts_in_a_comment():
    assert highlight({7: "if a<b", 8: "*/ int x;"}, {}) == [
        '<i class="c">if a&lt;b</i>',
        '<i class="c">*/</i> <i class="t">int</i> x;',
    ]


def test_a_long_line_is_shown_around_its_mark():
    mark = (Span("a", 1, 9001, 1, 9004), "error")
    (html,) = highlight({1: "a+" * 4500 + "bad" + "+a" * 4500}, {1: [mark]})
    assert len(html) < 500 and '<mark class="error">bad</mark>' in html
