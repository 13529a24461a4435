"""Chromium and the review server as context managers, for tests and benchmarks."""

import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

CHROMIUM_PATH = shutil.which('chromium') or shutil.which('chromium-browser') or shutil.which('google-chrome')


@contextmanager
def launch_chromium():
    """Yield a page in headless Chromium."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=['--disable-gpu', '--disable-quic'])
        yield browser.new_page(viewport={'width': 1440, 'height': 900})
        browser.close()


@contextmanager
def serve_in_thread(wsgi_app):
    """Yield the origin at which ``wsgi_app`` is served."""
    server = make_server('127.0.0.1', 0, wsgi_app, threaded=True)
    thread = threading.Thread(target=server.serve_forever, kwargs={'poll_interval': 0.01})
    thread.start()
    try:
        yield f'http://127.0.0.1:{server.port}'
    finally:
        server.shutdown()
        thread.join()


@contextmanager
def run_review_command(directory):
    """Yield the process of ``mmpartgcd review`` and its URL. The process is killed on exit."""
    command = [sys.executable, '-m', 'mmpartgcd', 'review', str(directory), '--no-browser']
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r'http://\S+', process.stdout.readline())[0]
        finally:
            process.kill()
