"""A real Chromium, showing the ward display of a real server."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
WALL, TABLET = (1920, 1080), (820, 1180)
_OFFLINE_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-sync"]


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE_FLAGS)


class Screens:
    """Opens pages, each in a profile of its own, and notes their script and policy errors."""

    def __init__(self, browser):
        self._browser = browser
        self._contexts = []
        self.errors = []

    def blank(self, size=WALL, theme="light"):
        viewport = {"width": size[0], "height": size[1]}
        context = self._browser.new_context(viewport=viewport, color_scheme=theme)
        context.set_default_timeout(PATIENCE_MS)
        self._contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", self._note_policy_error)
        return page

    def open(self, server, ward=None, role="clinician", name="nurse-1", **looks):
        page = self.blank(**looks)
        query = urlencode({"ward": ward} if ward else {})
        page.goto(f"{server.url}/?{query}#token={server.token(role, name)}")
        expect(page.get_by_role("region", name="Beds")).to_be_visible()
        return page

    def close(self):
        for context in self._contexts:
            context.close()

    def _note_policy_error(self, message):
        if "Content Security Policy" in message.text:
            self.errors.append(message.text)


def tile(page, bed):
    return page.locator(".tile", has=page.get_by_role("heading", name=f"Bed {bed}", exact=True))
