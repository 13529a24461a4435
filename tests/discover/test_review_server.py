"""The review server's validation and access control, through an in-process WSGI client."""

import io
import shutil
import socket

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from werkzeug.test import Client

from mmpartgcd.cli import main
from mmpartgcd.discover.project import Project
from mmpartgcd.discover.rendering import highlight_part
from mmpartgcd.discover.review import create_app
from tests.discover.projects import build_synthetic_project, read_rows, write_rows


@pytest.fixture(scope='module')
def project(tmp_path_factory):
    with Project.open(build_synthetic_project(tmp_path_factory.mktemp('server') / 'out')) as project:
        yield project


@pytest.fixture(scope='module')
def client(project):
    return Client(create_app(project, 'token'))


@pytest.mark.parametrize(
    ('path', 'headers', 'expected_status'),
    [
        ('/api/discard', {}, 404),
        ('/other/api/discard', {}, 404),
        ('/token/api/discard', {'Host': 'other.invalid'}, 400),
        ('/token/api/discard', {'Origin': 'http://localhost:1'}, 403),
        ('/token/api/discard', {'Origin': 'null'}, 403),
        ('/token/api/discard', {'Sec-Fetch-Site': 'same-site'}, 403),
        ('/token/api/discard', {'Content-Type': 'text/plain'}, 415),
    ],
)
def test_unauthorized_requests_are_rejected(client, project, path, headers, expected_status):
    summary = project.get_summary()
    response = client.post(path, data='{"image_ids": [1]}', headers={'Content-Type': 'application/json'} | headers)
    assert (response.status_code, project.get_summary()) == (expected_status, summary)


def test_saved_table_does_not_override_a_later_edit():
    with Project.open(build_synthetic_project('out')) as project:
        rows = read_rows('out/assignments.csv')
        write_rows('out/assignments.csv', [*rows[:-2], *(row | {'category': 'Gull'} for row in rows[-2:])])
        client = Client(create_app(project, 'token'))
        client.post('/token/api/move', json=dict(image_ids=[60], category='Tern'))
        client.post('/token/api/export', json={})
    assert [row['category'] for row in read_rows('out/assignments.csv')[-2:]] == ['Gull', 'Tern']


_SCALARS = st.none() | st.booleans() | st.integers(0, 8) | st.integers() | st.floats() | st.text('a \0\ud800')
_FIELD_NAMES = ('image_ids', 'category', 'category_id', 'name', 'source_id', 'target_id', 'question_id', 'answer')


@pytest.mark.parametrize('action', ['move', 'confirm', 'rename', 'merge', 'split', 'answer'])
@given(body=st.fixed_dictionaries(dict.fromkeys(_FIELD_NAMES, _SCALARS | st.lists(_SCALARS, max_size=2))) | st.just([]))
def test_any_body_is_applied_or_rejected_without_a_change(client, project, action, body):
    categories = project.list_categories()
    response = client.post(f'/token/api/{action}', json=body)
    if response.status_code == 200:
        project.undo_last_edit()
    else:
        assert (response.status_code, list(response.json)) == (400, ['error'])
    assert project.list_categories() == categories


def test_large_image_is_the_thumbnail_if_the_original_is_missing(client, project):
    original_path = project.get_original_path(5)
    original_path.unlink()
    assert Image.open(io.BytesIO(client.get('/token/images/5/large.jpg').data)).size == (64, 48)
    Image.new('RGB', (3200, 1600)).save(original_path)
    assert Image.open(io.BytesIO(client.get('/token/images/5/large.jpg').data)).size == (1600, 800)
    assert client.get('/token/images/5/small.jpg?part=4').status_code == 404


def test_highlight_keeps_only_the_selected_part():
    part_maps = np.eye(2).repeat(4, axis=1)[:, None]
    pixels = np.asarray(highlight_part(Image.new('RGB', (80, 10), 'red'), part_maps, 1))
    assert pixels[0, -1].tolist() == [255, 0, 0]
    assert pixels[0, 0].max() < 64


def test_review_command_reports_startup_errors(project):
    shutil.copytree(project.directory, 'copy')
    with socket.create_server(('127.0.0.1', 0)) as occupied:
        for arguments, message in (
            (['missing'], 'no finished project'),
            ([str(project.directory)], 'locked'),
            (['copy', '--port', str(occupied.getsockname()[1])], 'Cannot listen on port'),
        ):
            with pytest.raises(SystemExit, match=message):
                main(['review', '--no-browser', *arguments])
