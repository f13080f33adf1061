"""Serve one session's page, to this machine's own browser alone."""

import logging
import secrets
import socket
from typing import Any

from flask import Blueprint, Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, make_server

from transfer_risk.core.errors import InputError, TransferRiskError
from transfer_risk.labelling.session import Change, Moved, Session
from transfer_risk.labelling.sheets import labelling_page, page_facts

_LOOPBACK = "127.0.0.1"
_LARGEST_REQUEST = 1_000_000


def _given(key: str, kind: type) -> Any:
    body = request.get_json()
    if not (isinstance(body, dict) and isinstance(body.get(key), kind)):
        abort(400)
    return body[key]


def _routes(session: Session) -> Blueprint:
    routes, target = Blueprint("labelling", __name__), session.task.target

    @routes.get("/")
    def page() -> str:
        return labelling_page(target.name, page_facts(session.task), live=True)

    @routes.get("/image/<int:row>")
    def image(row: int) -> Response:
        if row >= len(target) or not target.modality.has_pixels:
            abort(404)
        picture = target.modality.picture(target, row)
        return Response(picture, mimetype="image/jpeg", headers={"Cache-Control": "max-age=600"})

    @routes.post("/answer")
    def answer() -> dict[str, Any]:
        try:
            body = request.get_json()
            changes = [Change(*cells) for cells in body["changes"]]
        except (KeyError, TypeError, ValueError):
            abort(400)
        session.answer(changes, bool(body.get("audit")))
        return session.state()

    @routes.post("/restore")
    def restore() -> dict[str, Any]:
        session.restore(_given("wanted", bool))
        return session.state()

    @routes.post("/decide")
    def decide() -> dict[str, Any]:
        session.decide(_given("outcome", str))
        return session.state()

    @routes.post("/keys")
    def keys() -> dict[str, Any]:
        session.keep_keys({key: str(name) for key, name in _given("keys", dict).items()})
        return {}

    routes.add_url_rule("/state", "state", session.state)
    routes.add_url_rule("/given", "given", session.given)
    routes.add_url_rule("/grid", "grid", lambda: session.grid(request.args["class"]))
    for name, work in {"promise": session.promise, "finish": session.finish}.items():
        routes.add_url_rule(f"/{name}", name, lambda work=work: {"text": work()}, methods=["POST"])
    return routes


def open_server(session: Session, port: int = 0) -> tuple[BaseWSGIServer, str]:
    """Return a server that is not yet serving, and its address, which holds a secret token."""
    app, token = Flask(__name__, static_folder=None), secrets.token_urlsafe(24)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
    app.register_blueprint(_routes(session), url_prefix=f"/{token}")

    @app.before_request
    def require_own_page() -> None:
        """Another site's script can reach loopback, but not with our Host and Origin."""
        hosts = [f"{name}:{server.port}" for name in (_LOOPBACK, "localhost")]
        if request.host not in hosts or request.origin not in (None, f"http://{request.host}"):
            abort(403)

    @app.after_request
    def keep_private(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["X-Frame-Options"] = "DENY"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        return response

    app.register_error_handler(TransferRiskError, lambda error: ({"error": str(error)}, 409))
    app.register_error_handler(Moved, lambda one: ({"error": str(one), "places": one.places}, 409))
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its log would show the token
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError):
        raise InputError(f"The port {port} is not free. Give another --port, or none.") from None
    with listener:
        server = make_server(_LOOPBACK, port, app, threaded=True, fd=listener.fileno())
    return server, f"http://{_LOOPBACK}:{server.port}/{token}/"
