"""Uses the status page at the given address in Chromium, as a person would."""

import shutil
import sys

from playwright.sync_api import expect, sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"),
        args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    )
    for width in (1200, 400):
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.goto(sys.argv[1])
        body = page.locator("body")
        expect(body).to_contain_text("1 failing")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, "it scrolls sideways"

        page.locator("[name=image]").fill("web")
        page.keyboard.press("Enter")
        expect(body).not_to_contain_text("apps/api.yaml")
        expect(body).to_contain_text("apps/web.yaml")
        expect(page.locator("[name=image]")).to_have_value("web")

        page.locator("[name=state]").select_option("declined")
        page.get_by_role("button").click()
        expect(body).to_contain_text("No repository fits")
print("the page works")
