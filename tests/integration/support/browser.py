"""The web page in headless Chromium, worked as a person would: by the words that it shows."""

import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from .waiting import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage",
         "--no-first-run", "--no-proxy-server", "--disable-background-networking",
         "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

# One call, where asking the driver about each candidate would take two for each.
FIND = """
    const [selector, text] = arguments;
    return [...document.querySelectorAll(selector)].find((element) =>
        element.checkVisibility({visibilityProperty: true}) && element.innerText.includes(text));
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
    return webdriver.Chrome(service=Service(installed("chromedriver")), options=options)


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
            except StaleElementReferenceException:
                return None

        try:
            return wait_until(attempt, f"{text!r} in {selector!r}")[0]
        except AssertionError as error:
            shown = self.run("return document.body.innerText")
            raise AssertionError(f"{error}:\n{shown}") from None

    def see(self, text, where="body"):
        """Returns all the text of the element in which it appeared."""
        return self.when_shown(where, text, lambda element: element.get_property("innerText"))

    def click(self, text, where="main :is(a, button, summary), nav a"):
        self.when_shown(where, text, lambda element: element.click())

    def fill(self, label, text):
        """Types into the field with this label."""
        self.when_shown("label", label, lambda element: element.find_element(
            By.CSS_SELECTOR, "input, textarea, select").send_keys(text))

    def answer(self, question, verb):
        self.see(question, "dialog")
        self.click(verb, "dialog button")
        wait_until(lambda: self.run("return !document.querySelector('dialog')"), "the dialog to go")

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
        self.see(name, "h1")

    def script_errors(self):
        """Exceptions and breaches of the Content-Security-Policy since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"]
