"""Headless Chromium and Firefox, and how a reader uses the page. Neither can look up a host's name."""

import os
import shutil
from urllib.parse import parse_qs, urlencode, urlsplit

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from support import wait_for

CHROMIUM_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)

FIREFOX_PREFERENCES = {
    "network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False, "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False, "widget.gtk.overlay-scrollbars.enabled": True, "ui.useOverlayScrollbars": 1,
}


class Reader:
    """What both browsers do alike."""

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

    def rows(self, within="#table"):
        """A table, each row by its headings. Without such an element, the first table."""
        script = """const within = document.querySelector(arguments[0]) || document.querySelector('table');
            return [...within?.querySelectorAll('tr') || []].map(r => [...r.cells].map(c => c.textContent))"""
        headings, *rows = self.execute_script(script, within) or [[]]
        return [dict(zip(headings, row)) for row in rows]

    def column(self, heading, within="#table"):
        return [row[heading] for row in self.rows(within)]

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

    def keys(self, *keys):
        """Types into whatever has the focus."""
        ActionChains(self).send_keys(*keys).perform()

    def tab_to(self, selector, text=None):
        """Presses Tab until the focus is on such an element, with this text if one is given."""
        script = """const [selector, text] = arguments, focused = document.activeElement;
            return focused.matches(selector) && (text === null || focused.textContent === text)"""
        wait_for(lambda: self.texts(selector), selector)
        for _ in range(200):
            if self.execute_script(script, selector, text):
                return
            self.keys(Keys.TAB)
        raise AssertionError(f"Tab does not reach {selector} with {text!r}")

    def page_width(self):
        """More than the window's, if the page scrolls sideways."""
        return self.execute_script("return document.documentElement.scrollWidth")


class Chromium(Reader, webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in CHROMIUM_FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
        super().__init__(service=service, options=options)
        self.resize(1280, 900)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def complaints(self):
        """What the console has said since the last call."""
        return [entry["message"] for entry in self.get_log("browser")]


class Firefox(Reader, webdriver.Firefox):
    """WebDriver has no small windows, colour schemes or console, so those go through Firefox's own window."""

    def __init__(self, geckodriver):
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        options.add_argument("--headless")
        for name, value in FIREFOX_PREFERENCES.items():
            options.set_preference(name, value)
        service = webdriver.firefox.service.Service(
            str(geckodriver), service_args=["--allow-system-access"], log_path=os.devnull,
            env={**os.environ, "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"})
        super().__init__(service=service, options=options)
        self.set_window_size(1400, 1100)
        self.resize(1280, 900)

    def in_window(self, script, *arguments):
        with self.context(self.CONTEXT_CHROME):
            return self.execute_script(script, *arguments)

    def resize(self, width, height):
        self.in_window("""const {style} = gBrowser.selectedBrowser;
            style.minWidth = style.maxWidth = `${arguments[0]}px`;
            style.minHeight = style.maxHeight = `${arguments[1]}px`;""", width, height)
        script = "return [innerWidth, innerHeight]"
        wait_for(lambda: self.execute_script(script) == [width, height], "the window's size")

    def prefer(self, scheme):
        self.in_window("Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', "
                       "arguments[0])", int(scheme == "light"))
        script = "return matchMedia(`(prefers-color-scheme: ${arguments[0]})`).matches"
        wait_for(lambda: self.execute_script(script, scheme), "the colour scheme")

    def complaints(self):
        """The pages' exceptions and breaches of policy since the last call. A failed request is not one."""
        return self.in_window("""const messages = Services.console.getMessageArray();
            Services.console.reset();
            return messages
                .filter(each => each instanceof Ci.nsIScriptError && /^(http|file):/.test(each.sourceName))
                .filter(each => !(each.flags & (each.warningFlag | each.infoFlag)))
                .map(each => each.errorMessage)""")
