"""End-to-end tests of the discovery commands, with a tiny random backbone that separates colors."""

import csv
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, PngImagePlugin

from mmpartgcd.apis import add, discover, export, predict, recut
from mmpartgcd.cli import main
from mmpartgcd.discover.encoder import Encoder
from mmpartgcd.discover.project import Project
from mmpartgcd.utils.errors import InputError
from tests.discover.projects import DEFAULT_OPTIONS, QUICK_OPTIONS, read_rows, write_rows

COLORS = {'red': (220, 30, 30), 'green': (30, 200, 30), 'blue': (30, 30, 220), 'yellow': (230, 230, 40)}
NAMES = {'red': '=Rötel <b>', 'green': '007'}


def make_image(color, seed):
    noise = np.random.default_rng(seed).normal(0, 8, (40, 48, 3))
    return Image.fromarray((noise + COLORS.get(color, color)).clip(0, 255).astype(np.uint8))


@pytest.fixture(autouse=True)
def _images(_isolated):
    for seed, (color, index) in enumerate((color, index) for color in COLORS for index in range(8)):
        directory = Path('known', NAMES[color]) if color in NAMES and index < 3 else Path('pile', 'ä b')
        directory.mkdir(parents=True, exist_ok=True)
        make_image(color, seed).save(directory / f'{color}_{index}.PNG')


@pytest.fixture
def encoded_paths(monkeypatch):
    """Record every thumbnail that is encoded."""
    paths, encode_images = [], Encoder.encode_images

    def record_batch(self, batch, *arguments):
        paths.extend(batch)
        return encode_images(self, batch, *arguments)

    monkeypatch.setattr(Encoder, 'encode_images', record_batch)
    return paths


def run_discover(out='out', **arguments):
    return discover(
        out, **dict(labelled='known', unlabelled='pile', num_classes=4, options=DEFAULT_OPTIONS) | arguments
    )


def get_categories(assignments, colors=COLORS):
    """Return the set of category names for each color."""
    return {color: {row.category for row in assignments if Path(row.path).name.startswith(color)} for color in colors}


def test_known_class_names_are_preserved_and_predict_matches_discover(capfdbinary):
    categories = get_categories(run_discover(tree=True))
    assert (categories['red'], categories['green']) == ({NAMES['red']}, {'007'})
    assert sorted([*categories['blue'], *categories['yellow']]) == ['new-001', 'new-002']
    assert {row['category'] for row in read_rows('out/assignments.csv')} == {
        "'=Rötel <b>",
        "'007",
        'new-001',
        'new-002',
    }
    assert np.load('out/embeddings.npy').shape == (32, 24 + 36)
    sizes = {directory.name: len(list(directory.iterdir())) for directory in Path('out/categories').iterdir()}
    assert sizes == dict.fromkeys(['=Rötel _b_', '007', 'new-001', 'new-002'], 8)

    Path('out').rename('moved')
    assert get_categories(predict('moved', ['pile'])) == categories
    make_image('blue', 99).save('blue.png')
    make_image((20, 220, 230), 99).save('cyan.png')
    capfdbinary.readouterr()
    main(['predict', 'moved', 'blue.png', 'cyan.png'])
    blue, cyan = csv.DictReader(io.StringIO(capfdbinary.readouterr().out.decode('utf-8-sig')))
    assert {blue['category']} == categories['blue']
    assert (cyan['category'], cyan['confidence']) == ('', '0.0')


@pytest.mark.parametrize('labelled', ['known', None])
def test_class_count_is_estimated_and_can_be_changed(labelled):
    assert len({row.category for row in run_discover(labelled=labelled, num_classes=None)}) == 4
    previous_table = Path('out/assignments.csv').read_bytes()
    assert len({row.category for row in recut('out', 3)}) == 3
    assert Path('out/assignments.1.csv').read_bytes() == previous_table
    assert len({row.category for row in predict('out', ['pile'])}) == 3


def test_common_formats_are_read_and_other_files_are_listed():
    blue, rotation = make_image('blue', 50), Image.Exif()
    rotation[0x0112] = 6
    blue.convert('CMYK').save('pile/blue_cmyk.jpg')
    blue.save('pile/blue_rotated.JPEG', exif=rotation)
    blue.save('pile/blue.tiff')
    shutil.copy('pile/blue.tiff', 'pile/blue_duplicate.tiff')
    Path('known/single').mkdir()
    make_image('yellow', 51).save('known/single/yellow.png')
    for name in ('broken.jpg', '.hidden.jpg', 'notes.txt'):
        Path('pile', name).write_text('not an image')

    assignments = run_discover('pile/out')
    assert len(assignments) == 32 + 5
    assert (get_categories(assignments)['blue'], get_categories(assignments)['yellow']) == ({'new-001'}, {'single'})
    skipped_names = [Path(row['path']).name for row in read_rows('pile/out/skipped.csv')]
    assert skipped_names == ['.hidden.jpg', 'broken.jpg', 'notes.txt']
    Path('known/single').rename('elsewhere')
    Path('known/single').symlink_to('../elsewhere')
    assert run_discover('pile/second') == assignments


def test_edited_table_initializes_a_new_project_without_embedding(encoded_paths):
    previous = get_categories(run_discover())
    rows = read_rows('out/assignments.csv')
    next(row for row in rows if {row['category']} == previous['blue'])['category'] = 'Bluebird'
    write_rows('out/edited.csv', rows, delimiter=';')
    encoded_paths.clear()
    assignments = run_discover('again', labelled=None, unlabelled=None, csv='out/edited.csv')
    assert get_categories(assignments) == previous | {'blue': {'Bluebird'}}
    assert (sum(row.labelled for row in assignments), encoded_paths) == (6 + 1, [])

    make_image('blue', 99).save('blue.png')
    assert predict('again', ['blue.png'])[0].category == 'Bluebird'


def test_predict_uses_an_edited_table():
    (name,) = get_categories(run_discover())['blue']
    table = Path('out/assignments.csv')
    table.write_bytes(table.read_bytes().replace(name.encode(), b'Bluebird'))
    make_image('blue', 99).save('blue.png')
    assert predict('out', ['blue.png'])[0][1:3] == ('Bluebird', True)


def test_add_embeds_only_new_images_and_finds_a_new_category(encoded_paths):
    previous = get_categories(run_discover())
    for index in range(8):
        make_image((20, 220, 230), 100 + index).save(f'pile/cyan_{index}.png')
    make_image('blue', 99).save('pile/blue_new.png')
    encoded_paths.clear()
    categories = get_categories(add('out', ['pile']), [*COLORS, 'cyan'])
    assert len(encoded_paths) == 9
    assert categories == previous | {'cyan': {'new-003'}}


def test_decisions_persist_after_project_relocation_and_reruns(encoded_paths):
    (blue_name,) = get_categories(run_discover())['blue']
    with Project.open('out') as project:
        ids = {category.name: category.id for category in project.list_categories()}
        project.rename_category(ids[blue_name], 'Bluebird')
        project.rename_category(ids['007'], 'Greenfinch')
        expected = {category.id: category.name for category in project.list_categories()}
    Path('moved').mkdir()
    for name in ('known', 'pile', 'out'):
        Path(name).rename(f'moved/{name}')
    assert len(export('moved/out', 'tree')) == 32
    assert len(list(Path('tree/Bluebird').glob('blue_*'))) == 8

    encoded_paths.clear()
    arguments = dict(out='moved/out', labelled='moved/known', unlabelled='moved/pile', overwrite=True)
    assert get_categories(run_discover(**arguments))['green'] == {'Greenfinch'}
    assert not encoded_paths
    assert get_categories(run_discover(**arguments, effort='quick', options=QUICK_OPTIONS))['blue'] == {'Bluebird'}
    assert np.load('moved/out/embeddings.npy').shape == (32, 24)
    assert [path.name for path in Path('moved/out').glob('*.pth')] == ['model.pth']
    with Project.open('moved/out') as project:
        assert {category.id: category.name for category in project.list_categories()} == expected


def test_discover_accepts_fully_labelled_input():
    assignments = run_discover(unlabelled=None, num_classes=None)
    assert [row.labelled for row in assignments] == [True] * 6
    assert export('out', 'labels.csv') == assignments


def test_error_message_identifies_invalid_input():
    for arguments, message in (
        (dict(num_classes=1), 'from 2 to 28'),
        (dict(unlabelled='absent'), 'no file or'),
        (dict(labelled=None, unlabelled=None), 'one of --labelled'),
        (dict(labelled='pile/ä b', unlabelled='known'), 'has no class'),
        (dict(unlabelled='known'), 'are both'),
        (dict(out='known', labelled=None), 'contains other files'),
        (dict(csv='pile/ä b/red_7.PNG'), 'CSV UTF-8'),
        (dict(effort='extreme'), 'one of default, quick, thorough'),
        (dict(options={'modle.precision': 'fp32'}), 'no key modle.precision'),
    ):
        with pytest.raises(InputError, match=message):
            run_discover(**arguments)
    with pytest.raises(InputError, match='no finished project'):
        recut('out', 3)
    run_discover()
    with pytest.raises(InputError, match=r'already contains assignments\.csv'):
        run_discover()
    shutil.copy('known/007/green_0.PNG', f'known/{NAMES["red"]}')
    with pytest.raises(InputError, match='same image with different labels'):
        run_discover('other')
    torch.save({'discovery_format': 4}, 'out/model.pth')
    make_image('blue', 99).save('blue.png')
    with pytest.raises(InputError, match='Upgrade'):
        predict('out', ['blue.png'])


def rerun_from_table(out, table='out/assignments.csv', **arguments):
    return run_discover(out, labelled=None, unlabelled=None, csv=table, **arguments)


def find_row(rows, file_name):
    (row,) = [row for row in rows if Path(row['path']).name == file_name]
    return row


@pytest.mark.parametrize('out', ['out', 'again'])
def test_table_edits_persist_after_a_rerun_on_directories(out):
    run_discover()
    rows = read_rows('out/assignments.csv')
    find_row(rows, 'red_0.PNG')['category'] = '007'
    find_row(rows, 'red_1.PNG')['labelled'] = 'False'
    find_row(rows, 'blue_0.PNG')['category'] = 'Bluebird'
    make_image('blue', 99).save('pile/blue_new.png')
    new_row = dict.fromkeys(rows[0], '') | {'path': '../pile/blue_new.png', 'category': 'Bluebird'}
    write_rows('out/assignments.csv', [*rows, new_row])
    expected = {row.path: row.category for row in rerun_from_table(out, overwrite=True) if row.labelled}
    assert len(expected) == 6 - 1 + 2
    del expected[str(Path('pile/blue_new.png').resolve())]  # an input label, which the directories do not give
    assert {row.path: row.category for row in run_discover(out, overwrite=True) if row.labelled} == expected


def test_class_directory_maps_to_its_renamed_category():
    (blue_name,) = get_categories(run_discover())['blue']
    with Project.open('out') as project:
        ids = {category.name: category.id for category in project.list_categories()}
        project.rename_category(ids['007'], 'Greenfinch')
        project.rename_category(ids[blue_name], '007')
    make_image('green', 99).save('known/007/green_new.png')
    categories = get_categories(run_discover(overwrite=True))
    assert (categories['green'], categories['blue']) == ({'Greenfinch'}, {'007'})


def test_exported_table_keeps_a_name_without_labels():
    (blue_name,) = get_categories(run_discover())['blue']
    with Project.open('out') as project:
        project.rename_category(next(each.id for each in project.list_categories() if each.name == blue_name), 'Jay')
    expected = export('out', 'exported.csv')
    assignments = rerun_from_table('again', 'exported.csv')
    assert get_categories(assignments)['blue'] == {'Jay'}
    assert [row.labelled for row in assignments] == [row.labelled for row in expected]


def test_add_identifies_files_with_changed_paths_or_metadata(encoded_paths):
    expected = [(Path(row.path).name, row.category, row.labelled) for row in run_discover()]
    Path('pile').rename('archive')
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text('Keywords', 'finch')
    Image.open('known/007/green_0.PNG').copy().save('known/007/green_0.PNG', pnginfo=metadata)
    encoded_paths.clear()
    assert [(Path(row.path).name, row.category, row.labelled) for row in add('out', ['archive', 'known'])] == expected
    assert (len(export('out', 'tree')), encoded_paths) == (32, [])

    Path('known').rename('renamed')
    assert predict('out', ['renamed/007/green_0.PNG'])[0].labelled
    assert [(Path(row.path).name, row.category, row.labelled) for row in add('out', ['renamed'])] == expected


def read_edits():
    return {
        Path(row['path']).name: (row['category'], row['notes'])
        for row in read_rows('out/assignments.csv')
        if row['notes'] or row['category'].startswith('Mine')
    }


def create_project_with_notes():
    paths = [Path(f'pile/photo_{index}.jpg') for index in range(4)]
    for seed, path in enumerate([*paths, 'other.jpg']):
        pixels = np.random.default_rng(seed).integers(256, size=(6, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((400, 300)).save(path)
    run_discover()
    rows = read_rows('out/assignments.csv')
    rows = [row | {'notes': ''} for row in rows]
    for index, path in enumerate(paths):
        find_row(rows, path.name).update(category=f'Mine {index}', notes=f'note {index}')
    write_rows('out/assignments.csv', rows)
    recut('out', 8)
    return paths


def rotate_file(path):
    rotation = Image.Exif()
    rotation[0x0112] = 6
    Image.open(path).copy().save(path, exif=rotation)


@pytest.mark.parametrize('directories', [('pile', 'archive'), ('archive', 'pile')])
def test_notes_follow_a_moved_image_whose_path_is_reused(directories):
    path = create_project_with_notes()[0]
    Path('archive').mkdir()
    path.replace('archive/moved.jpg')
    Path('other.jpg').replace(path)
    for directory in directories:
        add('out', [directory])
    edits = read_edits()
    assert edits['moved.jpg'] == ('Mine 0', 'note 0')
    assert edits.get(path.name, ('', ''))[1] == ''


def test_corrected_paths_in_the_table_move_the_files_with_their_edits():
    create_project_with_notes()
    Path('pile').rename('archive')
    rows = [row | {'path': row['path'].replace('/pile/', '/archive/')} for row in read_rows('out/assignments.csv')]
    find_row(rows, 'photo_0.jpg').update(category='Mine 1', notes='moved')
    write_rows('out/assignments.csv', rows)
    assert all(Path(row.path).exists() for row in recut('out', 8))
    assert read_edits()['photo_0.jpg'] == ('Mine 1', 'moved')


def test_notes_survive_a_run_without_their_image():
    create_project_with_notes()
    expected = read_edits()
    discover('out', 'known', 'pile/ä b', effort='quick', overwrite=True, options=QUICK_OPTIONS)
    assert read_edits() == {}
    add('out', ['pile'])
    assert read_edits() == expected


def test_export_skips_a_file_that_shows_another_image(capsys):
    paths = create_project_with_notes()
    Path('other.jpg').replace(paths[0])
    paths[1].write_bytes(b'truncated')
    rotate_file(paths[2])
    paths[3].write_bytes(paths[3].read_bytes() + b'trailing metadata')
    capsys.readouterr()
    export('out', 'tree')
    assert sorted(path.as_posix() for path in Path('tree').rglob('photo_*')) == [
        f'tree/Mine {index}/photo_{index}.jpg' for index in (2, 3)
    ]
    assert sorted(re.findall(r'(\w+).jpg: the image has changed', capsys.readouterr().err)) == ['photo_0', 'photo_1']


def test_labels_and_notes_follow_the_image_and_not_its_path(capsys):
    paths = create_project_with_notes()
    for source, destination in [(paths[0], 'swap'), (paths[1], paths[0]), ('swap', paths[1]), ('other.jpg', paths[2])]:
        Path(source).replace(destination)
    rotate_file(paths[3])
    capsys.readouterr()
    assert sum(row.labelled for row in add('out', ['pile'])) == 6 + 3
    edits = read_edits()
    assert edits.pop('photo_2.jpg', ('', ''))[1] == ''
    assert edits == {f'photo_{new}.jpg': (f'Mine {old}', f'note {old}') for old, new in [(0, 1), (1, 0), (3, 3)]}
    assert re.findall(r'(\w+).jpg has changed', capsys.readouterr().err) == ['photo_2']


def test_undo_reverts_edits_from_before_a_rotation():
    path = create_project_with_notes()[0]
    original_content = path.read_bytes()
    with Project.open('out') as project:
        image_id = project.database.query_value('SELECT image_id FROM files WHERE path = ?', bytes(path.resolve()))
        project.move_images([image_id], 'First')
        project.discard_images([image_id])

    def undo_and_get_category():
        add('out', ['pile'])
        with Project.open('out') as project:
            project.undo_last_edit()
        return predict('out', [path])[0].category

    rotate_file(path)
    assert undo_and_get_category() == 'First'
    path.write_bytes(original_content)
    assert undo_and_get_category() == 'Mine 0'


def test_rerun_from_a_label_table_keeps_added_columns():
    write_rows('labels.csv', [dict(path=path, label='', site='north') for path in Path('pile').rglob('*.PNG')])
    rerun_from_table('out', 'labels.csv')
    write_rows('out/assignments.csv', [row | {'notes': 'seen'} for row in read_rows('out/assignments.csv')])
    rerun_from_table('out', 'labels.csv', overwrite=True)
    assert {(row['site'], row['notes']) for row in read_rows('out/assignments.csv')} == {('north', 'seen')}


def test_expanded_glob_adds_the_same_files_as_its_directory():
    run_discover()
    Path('card/empty').mkdir(parents=True)
    make_image('blue', 99).save('card/new.png')
    make_image('blue', 98).save('card/new.NEF', 'TIFF')
    assert [Path(row.path).name for row in add('out', list(Path('card').iterdir()))[32:]] == ['new.png']
    assert [Path(row['path']).name for row in read_rows('out/skipped.csv')] == ['new.NEF']


def test_undo_does_not_restore_a_replaced_file():
    run_discover()
    with Project.open('out') as project:
        project.confirm_images(range(1, 33))
    make_image('blue', 99).save('pile/ä b/blue_0.PNG')
    add('out', ['pile'])
    with Project.open('out') as project:
        project.undo_last_edit()
        assert sum(len(project.list_images(category.id)) for category in project.list_categories()) == 32


def test_identical_files_keep_their_rows_after_a_move():
    Path('pile/copies').mkdir()
    shutil.copy('pile/ä b/blue_0.PNG', 'pile/copies')
    run_discover()
    Path('moved').mkdir()
    for name in ('known', 'pile', 'out'):
        Path(name).rename(f'moved/{name}')
    assert len(rerun_from_table('again', 'moved/out/assignments.csv')) == 33
