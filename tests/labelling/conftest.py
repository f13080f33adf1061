import threading

import pytest

from transfer_risk import Settings
from transfer_risk.api.arguments import Request
from transfer_risk.api.labelling import open_session
from transfer_risk.labelling.server import open_server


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
        session.close()
        session.learner.join()
        server.shutdown()
