"""``mmpartgcd review``: a local web page that edits a project."""

from .server import create_app, serve_project

__all__ = ['create_app', 'serve_project']
