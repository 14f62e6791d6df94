"""Headless Chromium, and how a reader uses the page."""

import os
import shutil
from urllib.parse import parse_qs, urlencode, urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support import wait_for

FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(service=Service(shutil.which("chromedriver")), options=options)
        self.resize(1280, 900)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def visit(self, url, **place):
        """Loads the page afresh, and waits for its first view."""
        self.get("about:blank")
        self.get(f"{url}#{urlencode(place)}")
        wait_for(lambda: self.texts("h1"), "a view")

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent)"
        return self.execute_script(script, selector)

    def element(self, selector):
        return self.find_element(By.CSS_SELECTOR, selector)

    def press(self, selector, text):
        """Clicks the element that has this text, once there is one."""
        wait_for(lambda: text in self.texts(selector), f"{selector} with {text!r}")
        self.find_elements(By.CSS_SELECTOR, selector)[self.texts(selector).index(text)].click()

    def follow(self, name):
        """Goes from a table to a job or a worker."""
        self.press("td a", name)
        wait_for(lambda: self.texts("h1") == [name], f"the view of {name!r}")

    def rows(self):
        """The table, each row by its headings."""
        script = "return [...document.querySelectorAll('tr')].map(r => [...r.cells].map(c => c.textContent))"
        headings, *rows = self.execute_script(script) or [[]]
        return [dict(zip(headings, row)) for row in rows]

    def column(self, heading):
        return [row[heading] for row in self.rows()]

    def legend(self, title):
        """The values under a chart, by their labels."""
        script = """return [...document.querySelectorAll('figure')]
            .filter(figure => figure.firstChild.firstChild.data === arguments[0])
            .flatMap(figure => [...figure.querySelectorAll('li')])
            .map(entry => [...entry.childNodes].map(part => part.textContent))"""
        return {parts[0]: parts[-1] for parts in self.execute_script(script, title)}

    def place(self):
        """What the URL's fragment holds."""
        return {name: value for name, (value,) in parse_qs(urlsplit(self.current_url).fragment).items()}

    def tiles(self):
        return dict(zip(self.texts("#tiles dt"), self.texts("#tiles dt + dd")))

    def complaints(self):
        """What the console has said since the last call."""
        return [entry["message"] for entry in self.get_log("browser")]
