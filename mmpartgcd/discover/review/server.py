"""The Flask application, its access control, and the loopback server that runs it."""

import logging
import mimetypes
import secrets
import signal
import socket
import threading
import webbrowser
from pathlib import Path

import waitress
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException, NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from ...utils.errors import InputError
from ..outputs import write_outputs
from ..project import Project
from . import edits, queries

_HOST = '127.0.0.1'
_SECURITY_HEADERS = {
    'Content-Security-Policy': "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    'Cross-Origin-Opener-Policy': 'same-origin',
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'no-referrer',
    'X-Content-Type-Options': 'nosniff',
}

# The Windows registry may map .js to text/plain, which browsers reject for modules.
mimetypes.add_type('text/javascript', '.js')


def create_app(project: Project, token: str) -> DispatcherMiddleware:
    """Return a WSGI application that serves ``project`` below ``/<token>/``, and 404 for every other path.

    The token is a path prefix and not a cookie, because browsers send a cookie to every port of a host.
    """
    app = Flask(__name__)
    app.config.update(PROJECT=project, TRUSTED_HOSTS=[_HOST, 'localhost'], MAX_CONTENT_LENGTH=2**24)
    app.add_url_rule('/', 'index', lambda: app.send_static_file('index.html'))
    app.register_blueprint(queries.blueprint)
    app.register_blueprint(edits.blueprint)
    app.before_request(_reject_cross_origin_request)
    app.after_request(_add_security_headers)
    app.register_error_handler(InputError, lambda error: ({'error': str(error)}, 400))
    app.register_error_handler(HTTPException, lambda error: ({'error': error.description}, error.code))
    not_found = NotFound('Open the full URL that "mmpartgcd review" printed. It changes at every start.')
    return DispatcherMiddleware(not_found, {f'/{token}': app})


def serve_project(directory: str | Path, port: int = 0, open_browser: bool = True) -> None:
    """Serve the project in ``directory`` until SIGINT or SIGTERM, then rewrite its output files.

    Args:
        directory: The output directory of ``discover``.
        port: The TCP port on the loopback interface. 0 selects a free one.
        open_browser: Open the page in the default browser.
    """
    with Project.open(Path(directory).expanduser().resolve()) as project, _bind_loopback(port) as listener:
        logging.getLogger('waitress.queue').setLevel(logging.ERROR)  # A grid of thumbnails queues requests.
        token = secrets.token_urlsafe(24)
        server = waitress.create_server(create_app(project, token), sockets=[listener], threads=8)
        url = f'http://{_HOST}:{listener.getsockname()[1]}/{token}/'
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f'Review the photos at {url}\nEvery edit is saved immediately. Press Ctrl+C to stop.', flush=True)
        if open_browser:  # A text-mode browser blocks until it exits.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        server.run()  # returns on KeyboardInterrupt
        print(f'Updating assignments.csv and report.html in {directory}', flush=True)
        write_outputs(project)


def _bind_loopback(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f'Cannot listen on port {port}: {error}. Set another --port.') from error


def _reject_cross_origin_request() -> None:
    """Reject cross-origin requests, even with a valid token, except navigation to the page itself."""
    is_own_origin = request.origin in (None, f'http://{request.host}')
    is_own_site = request.headers.get('Sec-Fetch-Site', 'none') in ('none', 'same-origin')
    if request.endpoint != 'index' and not (is_own_origin and is_own_site):
        abort(
            403,
            f'Cross-origin requests are not allowed, got Origin={request.origin!r} and '
            f'Sec-Fetch-Site={request.headers.get("Sec-Fetch-Site")!r}.',
        )


def _add_security_headers(response: Response) -> Response:
    response.headers.update(_SECURITY_HEADERS)
    response.headers.setdefault('Cache-Control', 'no-store')
    return response
