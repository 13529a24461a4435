"""The review queue finds errors, and its answers correct them."""

import numpy as np
import pytest

from benchmarks.discover_quality import FeatureSet, measure_review, sample_feature_set
from mmpartgcd.discover.project import Project
from mmpartgcd.utils.bisection import normalize_vectors
from mmpartgcd.utils.errors import InputError
from tests.discover.projects import build_synthetic_project


@pytest.mark.parametrize(('num_classes', 'kind'), [(5, 'split'), (7, 'merge')])
def test_first_question_corrects_a_wrong_class_count(num_classes, kind):
    with Project.open(build_synthetic_project('out', image_count=120, noise=0.5)) as project:
        project.recluster(num_classes)
        (question,) = project.list_questions()
        assert question.kind == kind
        with pytest.raises(InputError, match='must be True or False'):
            project.answer_question(question.id, 3)
        project.skip_question(question.id)
        assert question not in project.list_questions(100)
        project.undo_last_edit()
        project.answer_question(question.id, True)
        with pytest.raises(InputError, match='no longer in the queue'):
            project.answer_question(question.id, True)
        project.recluster()
        assert [category.image_count for category in project.list_categories()] == [20] * 6


def test_split_answer_moves_no_confirmed_image():
    with Project.open(build_synthetic_project('out', image_count=120, noise=0.5)) as project:
        project.recluster(5)
        (question,) = project.list_questions()
        project.confirm_images(question.other_image_ids[-1:])
        project.answer_question(question.id, True)
        moved, confirmed = project.get_images(question.other_image_ids[-2:])
        assert moved.category_id != confirmed.category_id == question.category_ids[0]


def test_incorrect_input_label_generates_a_question():
    with Project.open(build_synthetic_project('out', image_count=240, noise=0.5)) as project:
        first, second = (image.category_id for image in project.get_images([1, 2]))
        with project.record_edit('Label the images'):
            project.set_labels({row + 1: (first, second)[row % 6] for row in range(240) if row % 6 < 2}, 'input')
            project.set_labels({1: second}, 'input')
        project.recluster()
        (question,) = (question for question in project.list_questions(100) if question.kind == 'label')
        assert (question.image_ids, question.category_ids[:2]) == ([1], [second, first])


def test_answer_on_a_medoid_moves_its_subgroup_as_predictions_in_one_undo_step():
    with Project.open(build_synthetic_project('out', image_count=120, noise=0.5)) as project:
        project.recluster(5)
        question = next(each for each in project.list_questions(100) if each.kind == 'image')
        confirmed_id, *follower_ids = question.other_image_ids
        project.confirm_images([confirmed_id])
        before = project.get_images(range(1, 121))
        project.answer_question(question.id, question.category_ids[0])
        assert {image.category_id for image in project.get_images(follower_ids)} == {question.category_ids[0]}
        project.undo_last_edit()
        project.answer_question(question.id, None)
        medoid, confirmed = project.get_images([*question.image_ids, confirmed_id])
        assert medoid.category_id != confirmed.category_id == question.category_ids[0]
        followers = project.get_images(follower_ids)
        assert {(image.category_id, image.is_confirmed) for image in followers} == {(medoid.category_id, False)}
        project.undo_last_edit()
        assert project.get_images(range(1, 121)) == before


def test_ground_truth_answers_remove_half_of_the_errors():
    rng, classes = np.random.default_rng(0), np.arange(600) % 20
    features = normalize_vectors(0.6 * rng.normal(size=(20, 64))[classes] + rng.normal(size=(600, 64)))
    result = measure_review(
        sample_feature_set(FeatureSet(features, classes, classes < 0), seed=0, is_long_tailed=False)
    )
    unlabelled_count = 450
    assert (result['after'] - result['before']) / 100 * unlabelled_count > result['answers'] == 45
    assert result['errors removed'] >= 50
    assert result['largest fall'] <= 1
