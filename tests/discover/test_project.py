"""Edits, undo, the lock and the question queue of a project."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmpartgcd.discover import reclustering
from mmpartgcd.discover.project import Project
from mmpartgcd.utils.errors import InputError
from tests.discover.projects import build_synthetic_project
from tests.support import ROOT


@pytest.fixture
def project():
    with Project.open(build_synthetic_project('out')) as project:
        yield project


def get_class_image_ids(true_class):
    return list(range(true_class + 1, 61, 6))


def get_category_id(project, true_class):
    (category_id,) = {image.category_id for image in project.get_images(get_class_image_ids(true_class))}
    return category_id


def get_state(project):
    images = project.get_images(range(1, 61))
    return [image[:3] for image in images], [category[:5] for category in project.list_categories()]


def test_queries_return_project_state(project):
    category_id = get_category_id(project, 0)
    assert project.get_summary() == (60, 9, 0, 0, 6, 0, None)
    assert project.get_category(category_id)[1:5] == ('Class 0', True, 10, 3)
    assert project.list_images(category_id, 2, 3) == project.list_images(category_id)[2:5]
    assert project.list_images(category_id)[0].id == project.get_category(category_id).cover_image_id
    assert [image.id in get_class_image_ids(0)[1:] for image in project.list_neighbors(1)] == [True] * 8
    assert project.get_original_path(1) == Path('out-images/class0_0.jpg').resolve()
    assert project.get_part_maps(1).shape == (4, 4, 4)


def test_lock_rejects_a_second_writer_and_allows_a_reader(project):
    with pytest.raises(InputError, match='locked by another'):
        Project.open('out')
    project.discard_images([1])
    with Project.open('out', read_only=True) as reader:
        assert [image.id for image in reader.list_images(None)] == [1]


def test_editing_a_project_imports_no_torch_and_reclustering_no_models():
    build_synthetic_project('out')
    script = (
        'from mmpartgcd.cli import main; main(["export", "out", "tree"]); assert "torch" not in sys.modules;'
        'main(["recut", "out", "--num-classes", "5"]); assert not {"mmpretrain", "timm"} & set(sys.modules)'
    )
    subprocess.run([sys.executable, '-c', f'import sys; sys.path.insert(0, {str(ROOT)!r}); {script}'], check=True)


def test_invalid_edits_do_not_modify_the_project(project):
    state, category_id = get_state(project), get_category_id(project, 5)
    for edit, message in (
        (lambda: project.move_images([1, 999], 'Wren'), 'no image with id 999'),
        (lambda: project.move_images([1], 999), 'no category with id 999'),
        (lambda: project.confirm_images([]), 'at least one'),
        (lambda: project.rename_category(category_id, ' '), 'must not be empty'),
        (lambda: project.rename_category(category_id, 'class 0'), "'Class 0' already exists"),
        (lambda: project.merge_categories(category_id, category_id), 'with itself'),
        (lambda: project.split_category(category_id, get_class_image_ids(5)), 'proper subset'),
        (lambda: project.recluster(2), 'from 3 to 54'),
    ):
        with pytest.raises(InputError, match=message):
            edit()
    assert (get_state(project), project.undo_last_edit()) == (state, None)


@pytest.mark.parametrize('num_classes', [None, 5, 7])
def test_group_decisions_persist_after_reclustering(project, num_classes):
    ids = [get_category_id(project, true_class) for true_class in range(6)]
    project.rename_category(ids[3], 'Wren')
    project.merge_categories(ids[4], ids[5])
    assert project.get_summary().confirmed_count == 9
    project.recluster(num_classes)
    assert len(project.list_categories()) == (num_classes or 5)
    for true_class, expected_id in ((3, ids[3]), (4, ids[5]), (5, ids[5])):
        category_ids = [image.category_id for image in project.get_images(get_class_image_ids(true_class))]
        assert category_ids.count(expected_id) >= (5 if num_classes == 7 else 10)
    assert project.get_category(ids[3]).name == 'Wren'


@pytest.mark.parametrize('edit', [Project.confirm_images, Project.discard_images])
def test_images_that_left_a_group_do_not_anchor_its_category(project, edit):
    category_id, other_id = get_category_id(project, 3), get_category_id(project, 4)
    with project.record_edit('Group'):
        project.set_group([*get_class_image_ids(3), *get_class_image_ids(4)[:3]], category_id)
    project.recluster(6)
    assert get_category_id(project, 4) == other_id
    edit(project, get_class_image_ids(3))
    project.recluster()
    assert get_category_id(project, 4) == other_id


@pytest.mark.parametrize('is_renamed_first', [False, True])
def test_unconfirmed_remainder_does_not_anchor_its_category(project, is_renamed_first):
    category_id, other_id = get_category_id(project, 3), get_category_id(project, 4)
    statement = 'SELECT category_id, prototype FROM predictions WHERE image_id = 4'
    statement = f'UPDATE predictions SET (category_id, prototype) = ({statement}) WHERE image_id = 5'
    project.database.execute(statement)  # a wrong prediction
    project.database.update_members()
    if is_renamed_first:
        project.rename_category(category_id, 'Gull')
    project.confirm_images(get_class_image_ids(3))
    project.rename_category(category_id, 'Wren')
    project.recluster()
    assert (get_category_id(project, 3), get_category_id(project, 4)) == (category_id, other_id)


def test_both_sides_of_a_merge_keep_their_anchors_after_a_split():
    with Project.open(build_synthetic_project('large', image_count=240, class_count=12)) as project:
        source, target = project.get_images([7, 8])
        project.merge_categories(source.category_id, target.category_id)
        project.split_category(target.category_id, project.list_member_ids(target.category_id)[-1:])
        project.recluster(12)
        classes = {image.file_name.partition('_')[0] for image in project.list_images(target.category_id)}
        assert classes == {'class6', 'class7'}


def test_neighbors_omit_images_that_left_the_project(project):
    removed, *others = project.list_neighbors(1)
    project.database.execute('DELETE FROM files WHERE image_id = ?', removed.id)
    project.database.update_members()
    assert project.list_neighbors(1) == others


def test_moved_outlier_does_not_redefine_its_target_category(project):
    ids = [get_category_id(project, true_class) for true_class in range(6)]
    project.move_images(get_class_image_ids(4)[:1], ids[5])
    project.recluster(6)
    assert get_category_id(project, 5) == ids[5]
    assert {image.category_id for image in project.get_images(get_class_image_ids(4)[1:])} == {ids[4]}


def test_category_name_lookup_is_case_insensitive(project):
    assert project.move_images([60], ' class  0') == get_category_id(project, 0)


def test_split_reverts_a_merge_and_persists_after_reclustering(project):
    target_id = get_category_id(project, 5)
    project.merge_categories(get_category_id(project, 4), target_id)
    new_id = project.split_category(target_id, name='Wren')
    project.recluster()
    assert {get_category_id(project, 4), get_category_id(project, 5)} == {target_id, new_id}


def test_edit_during_reclustering_is_kept(project, monkeypatch):
    update_partition, ids = reclustering.update_partition, [get_category_id(project, each) for each in (4, 5)]

    def merge_categories_and_recluster(*arguments):
        project.merge_categories(*ids)
        return update_partition(*arguments)

    monkeypatch.setattr(reclustering, 'update_partition', merge_categories_and_recluster)
    project.recluster()
    assert (get_category_id(project, 4), project.get_summary().edits_since_clustering) == (ids[1], 1)


def test_undo_of_a_merge_persists_after_reclustering_and_a_restart(project):
    ids = [get_category_id(project, true_class) for true_class in (4, 5)]
    project.merge_categories(*ids)
    project.recluster()
    project.close()
    with Project.open('out') as reopened:
        assert reopened.undo_last_edit().startswith('Merge new-00')
        assert [get_category_id(reopened, true_class) for true_class in (4, 5)] == ids


@pytest.fixture(scope='module')
def template(tmp_path_factory):
    return build_synthetic_project(tmp_path_factory.mktemp('template') / 'out')


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 59), st.integers(0, 59)), max_size=8))
def test_undo_reverts_any_sequence_of_edits(template, steps):
    directory = template.with_name('copy')
    directory.mkdir(exist_ok=True)
    shutil.copy(template / 'project.sqlite', directory)
    with Project.open(directory) as project:
        states = []
        for kind, first, second in steps:
            state, categories = get_state(project), project.list_categories()
            source, target = (categories[index % len(categories)].id for index in (first, second))
            edit, *arguments = [
                (project.move_images, [first + 1, second + 1], target),
                (project.move_images, [first + 1], f'name {second % 3}'),
                (project.confirm_images, [first + 1]),
                (project.discard_images, [first + 1]),
                (project.rename_category, source, f'name {second % 3}'),
                (project.merge_categories, source, target),
                (project.split_category, source),
            ][kind]
            try:
                edit(*arguments)
                states.append(state)
            except InputError:
                assert get_state(project) == state
            names = [category.name for category in project.list_categories()]
            assert len(set(names)) == len(names)
        for state in reversed(states):
            assert project.undo_last_edit()
            assert get_state(project) == state
        assert project.undo_last_edit() is None


def test_previous_name_creates_a_new_category(project):
    project.rename_category(get_category_id(project, 0), 'Robin')
    category = project.get_category(project.move_images([60], 'Class 0'))
    assert (category.name, category.image_count) == ('Class 0', 1)


def test_project_relocation_does_not_rebind_paths_to_unrelated_files():
    build_synthetic_project('out')
    Path('elsewhere/out-images').mkdir(parents=True)
    Path('elsewhere/out-images/class0_0.jpg').write_text('another image')
    with Project.open(Path('out').rename('elsewhere/out')) as project:
        assert project.get_original_path(1) == Path('out-images/class0_0.jpg').resolve()


def test_one_remaining_image_can_be_reclustered(project):
    project.discard_images(range(2, 61))
    project.recluster()
    assert [(category.name, category.image_count) for category in project.list_categories()] == [('Class 0', 1)]
