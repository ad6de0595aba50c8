"""Chromium and Firefox through WebDriver, with what the report's tests ask of a page."""

import os
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.helpers import need

DESKTOP, TABLET, PHONE = (1280, 800), (800, 1000), (390, 800)

# For scripts: the elements that are rendered, and whether one's start is in the window and on top.
_PRELUDE = """
const seen = (selector, root = document) =>
  [...root.querySelectorAll(selector)].filter((element) => element.checkVisibility());
const uncovered = (element) => {
  const { left, top, height } = element.getClientRects()[0];
  return element.contains(document.elementFromPoint(left + 6, top + Math.min(height / 2, 10)));
};
const frames = async (count = 6) => { while (count--) await new Promise(requestAnimationFrame); };
"""


def launch(name):
    if name == "chromium":
        options, start = webdriver.ChromeOptions(), webdriver.Chrome
        options.binary_location = need("chromium")
        options.add_argument("--no-sandbox")  # which cannot start as root, as in CI
        options.add_argument("--disable-dev-shm-usage")
        service = webdriver.ChromeService(need("chromedriver"))
    else:
        options, start = webdriver.FirefoxOptions(), webdriver.Firefox
        options.binary_location = need("firefox-esr")
        service = webdriver.FirefoxService(need("geckodriver"))
    options.add_argument("--headless")
    options.enable_bidi = True  # no window is as narrow as a phone, but a viewport can be
    return start(options=options, service=service)


def axe_source():
    """From `npm install axe-core`, in a folder on NODE_PATH."""
    for folder in filter(None, os.environ.get("NODE_PATH", "").split(os.pathsep)):
        if (path := Path(folder, "axe-core", "axe.min.js")).exists():
            return path.read_text(encoding="utf-8")
    return (pytest.fail if os.environ.get("CI") else pytest.skip)("axe-core is not on NODE_PATH")


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, size=DESKTOP):
        self.driver.get("about:blank")
        self.resize(size)
        self.driver.get(url)
        return self

    def resize(self, size):
        viewport = dict(zip(("width", "height"), size, strict=True))
        context = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=context, viewport=viewport)

    def run(self, body, *arguments):
        """The body of an async function, which has its arguments in `args`."""
        script = f"return (async (...args) => {{ {_PRELUDE} {body} }})(...arguments)"
        return self.driver.execute_script(script, *arguments)

    def settle(self):
        self.run("await frames()")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = r"return seen(args[0]).map((e) => e.textContent.trim().replace(/\s+/g, ' '))"
        return self.run(script, selector)

    def in_view(self, selector):
        return self.run("return uncovered(document.querySelector(args[0]))", selector)

    def click(self, selector):
        element = self.find(selector)
        if not self.in_view(selector):
            self.run("args[0].scrollIntoView({ block: 'center' }); await frames(2)", element)
        element.click()
        self.settle()

    def choose(self, name, value):
        if name in ("device", "rule"):
            Select(self.find(f"[name={name}]")).select_by_value(value)
            self.settle()
        else:
            self.click(f"label:has(#{name}-{value})")

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def filter(self, query):
        """By the address, as someone does who was sent a link."""
        self.run("location.hash = '?' + args[0]; await frames(2)", query)

    def back(self):
        self.run("history.back(); await new Promise((r) => (onpopstate = r)); await frames()")
