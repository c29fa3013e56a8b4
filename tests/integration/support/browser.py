"""The web page in headless Chromium, worked as a person would: by the words that it shows."""

import os
import shutil

from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from .programs import ROOT
from .waiting import PATIENCE, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage",
         "--no-first-run", "--no-proxy-server", "--disable-background-networking",
         "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*"]

AXE = ROOT / "server/web/node_modules/axe-core/axe.min.js"
SCRIPT = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"
# The page may refresh, or a notice lie in the way, between finding an element and using it.
PASSING_FAULTS = (exceptions.StaleElementReferenceException,
                  exceptions.ElementClickInterceptedException,
                  exceptions.ElementNotInteractableException)

# One call, where asking the driver about each candidate would take two for each.
FIND = """
    const [selector, text] = arguments;
    const shown = [...document.querySelectorAll(selector)].filter((element) =>
        element.checkVisibility({visibilityProperty: true}));
    return shown.find((element) => element.innerText === text || element.ariaLabel === text) ??
        shown.find((element) => element.innerText.includes(text));
"""

CHOOSE = """
    const [list, text] = arguments;
    list.value = [...list.options].find((option) => option.text === text).value;
    for (const type of ["input", "change"]) list.dispatchEvent(new Event(type, {bubbles: true}));
"""

AUDIT = """
    const [rules, done] = arguments;
    const options = {resultTypes: ["violations"], ...(rules && {runOnly: rules})};
    axe.run(options).then(({violations}) => done(violations
        .filter(({impact}) => impact === "serious" || impact === "critical")
        .map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)));
"""


def installed(program):
    path = shutil.which(program)
    assert path, f"{program} is not on PATH; `tools/dev test` installs it"
    return path


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = installed("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    driver = webdriver.Chrome(service=Service(installed("chromedriver")), options=options)
    driver.set_script_timeout(PATIENCE)
    return driver


class Page:
    def __init__(self, driver, url):
        self.driver = driver
        self.resize(1280, 900)
        driver.get(url)

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def run(self, script):
        return self.driver.execute_script(script)

    def when_shown(self, selector, text, action):
        """Waits for a visible element that has the text, and gives it to `action`."""
        def attempt():
            try:
                element = self.driver.execute_script(FIND, selector, text)
                return element and [action(element)]
            except PASSING_FAULTS:
                return None

        try:
            return wait_until(attempt, f"{text!r} in {selector!r}")[0]
        except AssertionError as error:
            shown = self.run("return document.body.innerText")
            raise AssertionError(f"{error}:\n{shown}") from None

    def see(self, text, where="body"):
        """Returns all the text of the element in which it appeared."""
        return self.when_shown(where, text, lambda element: element.get_property("innerText"))

    def shows(self, text, where="body"):
        return self.driver.execute_script(FIND, where, text) is not None

    def see_no(self, text, where="body"):
        wait_until(lambda: not self.shows(text, where), f"{text!r} to leave {where!r}")

    def click(self, text, where="main :is(a, button, summary), nav a"):
        def click(element):
            self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
            element.click()

        self.when_shown(where, text, click)

    def visit(self, address, heading):
        self.driver.execute_script("location.hash = arguments[0]", address)
        self.see(heading, "main[aria-busy=false] h1")

    def refresh(self):
        """Has the view refreshed now, as it would be within seconds."""
        self.run("document.dispatchEvent(new Event('visibilitychange'))")

    def use_field(self, label, action):
        scope = ":is(dialog[open], body:not(:has(dialog[open])) main)"  # One may be about to open.
        self.when_shown(
            f"{scope} :is(label > span:first-child, [aria-label]:is(input, select))", label,
            lambda found: action(found if found.tag_name != "span" else found.find_element(
                By.XPATH, "..//*[self::input or self::textarea or self::select]")))

    def fill(self, label, text):
        """Types into the field with this label."""
        self.use_field(label, lambda control: control.send_keys(text))

    def replace(self, label, text):
        self.fill(label, Keys.CONTROL + "a" + Keys.NULL + (text or Keys.DELETE))

    def choose(self, label, option):
        self.use_field(label, lambda control: self.driver.execute_script(CHOOSE, control, option))

    def add_setting(self, label, value, unit=None):
        self.choose("Add a setting", label)
        self.fill(label, value)
        if unit:
            self.choose(f"Unit of {label}", unit)

    def answer(self, question, verb):
        self.see(question, "dialog")
        self.click(verb, "dialog button")
        try:
            self.see_no("", "dialog")
        except AssertionError:
            raise AssertionError(f"the dialog stays: {self.see('', 'dialog')}") from None

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def tab_to(self, text):
        for _ in range(60):
            self.press(Keys.TAB)
            if text in self.driver.switch_to.active_element.accessible_name:
                return
        raise AssertionError(f"the Tab key does not reach {text!r}")

    def log_in(self, user="guest", password="guest"):
        self.see("Log in", "button")
        self.press(user, Keys.TAB, password, Keys.ENTER)

    def open_queue(self, name):
        self.click("Queues", "nav a")
        self.see("Queues", "h1")
        self.click(name, "td a")
        self.see(name, "main[aria-busy=false] h1")

    def assert_markup_stayed_text(self):
        found = self.run("return [window.ran, document.querySelector('body script, img[src=x]')]")
        assert found == [None, None]

    def accessibility_faults(self, rules=None):
        """What axe-core calls serious or critical, by all its rules or the given ones."""
        if self.run("return !window.axe"):
            assert AXE.exists(), "axe-core is not installed; `tools/dev test` installs it"
            self.run(AXE.read_text())
        return self.driver.execute_async_script(AUDIT, rules)

    def script_errors(self):
        """Exceptions and breaches of the Content-Security-Policy since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"]
