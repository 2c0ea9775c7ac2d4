"""A page in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

HELPERS = """
const all = (selector) => [...document.querySelectorAll(selector)];
const heading = (table, label) => all(`#${table} th`).find((cell) => cell.textContent === label);
const column = (table, label) =>
  all(`#${table} .row`).map((row) => row.cells[heading(table, label).cellIndex].textContent);
const click = (node) => node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
const type = (table, text) => {
  const input = document.querySelector(`#${table} input`);
  input.value = text;
  input.dispatchEvent(new Event("input"));
};
const seen = { title: document.title, elements: all("script, img, link, iframe").length };
"""


def in_browser(page, script):
    """Runs `script` after the page's own, and returns what it has put in `seen`."""
    browser = shutil.which("chromium")
    if browser is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    probe = page.with_name("probe.html")
    ending = "document.body.textContent = JSON.stringify(seen);"
    probe.write_text(f"{page.read_text()}<script>{{ {HELPERS} {script} {ending} }}</script>")
    # Chromium's sandbox does not start as root, which is how containers run tests.
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [browser, *flags, f"--user-data-dir={page.parent / 'profile'}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
