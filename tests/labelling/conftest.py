import os
import shutil
import threading

import pytest

from transfer_risk import Settings
from transfer_risk.api.arguments import Request
from transfer_risk.api.labelling import open_session
from transfer_risk.labelling.server import open_server


@pytest.fixture
def tab():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page, errors = browser.new_context().new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors


@pytest.fixture
def serve():
    """Start a session on loopback, and return it with its address."""
    running = []

    def start(target, unlabelled, sources=None, settings=None, goal=None):
        request = Request(target, sources or {}, unlabelled, None, Settings.of(settings))
        session = open_session(request, None, goal, 0.9)
        server, address = open_server(session)
        session.learner.start()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        running.append((session, server))
        return session, address

    yield start
    for session, server in running:
        session.learner.stop()
        session.learner.join()
        server.shutdown()
