"""The playground's main path in Firefox. Selenium drives it, as Playwright needs its own build."""

import os
import shutil

import httpx2
import pytest
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.browser.serving import serving
from tests.database_fixtures import send
from tests.processes import wait_until
from tests.samples import customers

pytestmark = pytest.mark.slow

# geckodriver turns off updates, reports and safe browsing. These turn off the other services.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "telemetry.fog.test.localhost_port": -1,
    "toolkit.telemetry.server": "",
    # Further processes would only cost time.
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    "fission.autostart": False,
}
ENVIRONMENT = {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # Without it, the server above is not heeded.
WATCH_FAULTS = """
    window.faults = [];
    for (const type of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(type, (event) => faults.push(`${event.reason ?? event.message ?? type}`));
    }
"""


@pytest.fixture
def firefox(monkeypatch):
    browser = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver")
    if browser is None or driver is None:
        pytest.skip("Firefox and geckodriver are not both on PATH")
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    monkeypatch.setenv("no_proxy", "*")
    options = FirefoxOptions()
    options.binary_location = browser
    options.add_argument("--headless")
    options.preferences.update(PREFERENCES)
    with Firefox(options, FirefoxService(driver, env=os.environ | ENVIRONMENT)) as firefox:
        yield firefox


def test_trying_a_model_monitoring_it_and_exploring_a_table(firefox, models, sqlite, tmp_path):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def expect(selector, text):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        wait_until(lambda: text in firefox.execute_script(script, selector))

    with (
        serving(models, model="moons", database=sqlite) as url,
        httpx2.Client(base_url=url, trust_env=False) as http,
    ):
        send(http, customers(60, seed=2), model="churn")
        firefox.get(url)
        firefox.execute_script(WATCH_FAULTS)
        expect("#legend", "Fainter is less sure")
        boundary = find("#boundary")
        for right, down, label in (-0.2, -0.35, "0"), (0.2, 0.35, "1"):  # From the middle.
            offset = int(right * boundary.size["width"]), int(down * boundary.size["height"])
            ActionChains(firefox, 0).move_to_element_with_offset(
                boundary, *offset
            ).click().perform()
            expect(".headline strong", label)

        Select(find("#model")).select_by_value("churn")
        expect("#fields", "months")
        find("#cell-0").clear()
        find("#cell-0").send_keys("1")
        expect(".headline strong", "yes")
        expect("#reasons tr", "months")

        find("#monitor-tab").click()
        expect("#monitor-summary", "60 records, 60 outcomes")
        assert find("#monitor-loss .point").is_displayed()

        find("#table-tab").click()
        customers().write_csv(tmp_path / "customers.csv")
        find("#file").send_keys(str(tmp_path / "customers.csv"))
        expect("#ranking", "entropy of churn")
        wait_until(lambda: find("#tree").get_property("naturalWidth"))
        assert firefox.execute_script("return faults") == []
