"""Opens reports in Debian's Chromium."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By


class Page:
    """An open report."""

    def __init__(self, browser):
        self.browser = browser

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        (element,) = self.all(selector)
        return element

    def each(self, selector, expression):
        """Returns a JavaScript expression of `e` for each element, in one call."""
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.browser.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def items(self, selector):
        return self.each(selector, "e.dataset.item")

    def frames(self, selector):
        """Returns the elements' places on the screen, by their items."""
        return dict(self.each(selector, "[e.dataset.item, e.getBoundingClientRect().toJSON()]"))

    def link_after(self, term):
        """Returns the one link that the details give for a term, such as "Writes"."""
        return self.browser.find_element(By.XPATH, f"//dt[.='{term}']/..//button")

    def open_tab(self, name):
        self.all("#tabs button")[self.texts("#tabs button").index(name)].click()

    def search(self, *keys):
        self.one("#search").send_keys(*keys)


@pytest.fixture(scope="session")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "install the packages of scripts/packages/tests.txt"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    # Chromium's sandbox refuses to run as root, as in a container. No name resolves.
    flags = ("headless", "no-sandbox", "disable-dev-shm-usage", "disable-gpu")
    for flag in (*flags, "window-size=1440,1000", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def open_report(browser, tenon):
    """Opens a file in the command's folder. Anything in the browser's console fails the test."""

    def open_file(name="report.html", fragment=""):
        browser.get("about:blank")
        browser.get((tenon.directory / name).as_uri() + fragment)
        return Page(browser)

    yield open_file
    assert browser.get_log("browser") == []
