"""Opens reports in Debian's Chromium."""

import pytest
from selenium.webdriver.common.by import By

from support.browser import WITHOUT_A_GPU, open_chromium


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
    with open_chromium(WITHOUT_A_GPU) as opened:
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
