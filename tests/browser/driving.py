"""Reading the playground as its user does."""

import json
import re
import subprocess

from playwright.sync_api import expect


def settle(page):
    expect(page.locator("#answer .headline, #answer-error:visible")).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def headline(page):
    settle(page)
    return page.inner_text(".headline strong")


def field(page, name):
    text, choice = (
        page.get_by_role(role, name=name, exact=True) for role in ("textbox", "combobox")
    )
    return text.or_(choice)


def cells(page, selector):
    rows = page.locator(f"{selector} tr:has(td)").all_inner_texts()
    return [re.split(r"\s*[\t\n]\s*", row.strip()) for row in rows]


def curl_arguments(page):
    """What a real shell would hand to curl."""
    script = 'curl() { printf "%s\\0" "$@"; }; KEY=from-the-shell; ' + page.text_content("#curl")
    return subprocess.check_output(["sh", "-c", script], encoding="utf-8").split("\0")[:-1]


def replay(page):
    """The row of the page's curl command, and the server's answer to that command."""
    address, *_, body = curl_arguments(page)
    answer = page.request.post(address, data=body.encode())
    return json.loads(body)["instances"][0], answer.json()
