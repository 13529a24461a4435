"""Choosing the questions of the review queue, by the number of images that an answer is expected to correct."""

from collections.abc import Iterator

import numpy as np
import torch

from ..clustering import StructuralErrors, score_assignment_errors
from ..utils.bisection import rank_by_typicality
from .clustering_state import ClusteringState
from .reader import ProjectReader
from .records import Question, QuestionKind

_MAX_QUESTIONS_PER_KIND = 500
_SHOWN_IMAGE_COUNT = 6
_MAX_CANDIDATES = 5
_MIN_SPLIT_SIZE = 2
#: A less probable split is left to the questions on subgroups, whose answers also name the category.
_MIN_SPLIT_PROBABILITY = 0.5
#: The logistic weights of a merge's log-odds, log size and confirmed fractions, fitted to simulated reviews.
_MERGE_WEIGHTS = (0.47, -0.64, -3.37)
#: The user has already distinguished two categories that both have confirmed images.
_CONFIRMED_MERGE_DISCOUNT = 0.2
#: An answer may correct this many nearest neighbors of its image, so the gain of asking about them is discounted.
_REDUNDANT_NEIGHBOR_COUNT, _REDUNDANCY_DISCOUNT = 3, 0.5
#: The probability that a label is wrong, given that the model confidently predicts another category.
_WRONG_LABEL_PROBABILITY = 0.5


def plan_questions(
    project: ProjectReader,
    image_ids: list[int],
    state: ClusteringState,
    errors: StructuralErrors,
    category_ids: list[int],
) -> list[Question]:
    """Return the questions on ``state``, whose rows are ``image_ids``, by descending gain. Their ids are 0."""
    decisions = project.database.execute('SELECT image_id, category_id, source FROM decisions WHERE group_id IS NULL')
    input_labels = {image_id: category_id for image_id, category_id, source in decisions if source == 'input'}
    planner = _Planner(np.array(image_ids), state, errors, category_ids, list(input_labels))
    scored = [
        *planner.plan_merges(set(input_labels.values())),
        *planner.plan_splits(),
        *planner.plan_label_questions(),
        *planner.plan_image_questions(),
    ]
    return [question for _, question in sorted(scored, key=lambda item: -item[0])]


class _Planner:
    """Build the review questions on ``state``. Each ``plan_`` method yields (expected gain, question) pairs."""

    def __init__(
        self,
        image_ids: np.ndarray,
        state: ClusteringState,
        errors: StructuralErrors,
        category_ids: list[int],
        input_labelled_ids: list[int],
    ) -> None:
        self.is_input = torch.from_numpy(np.isin(image_ids, input_labelled_ids)) & state.is_confirmed
        self.image_ids, self.state, self.errors = image_ids, state, errors
        self.sizes = state.partition.prototypes.bincount()
        self.row_category_ids = np.array(category_ids)[state.partition.categories.numpy()]
        self.category_ids = category_ids
        self.prototype_rows = [
            rows.numpy() for rows in state.partition.prototypes.argsort(stable=True).split(self.sizes.tolist())
        ]

    def _rank_images(self, rows: np.ndarray) -> list[int]:
        return self.image_ids[rows[rank_by_typicality(self.state.graph.points[rows].numpy())]].tolist()

    def plan_merges(self, distinct_ids: set[int]) -> Iterator[tuple[float, Question]]:
        """Yield merge questions, except for pairs of categories that are both in ``distinct_ids``."""
        first, second, _ = self.errors.merges
        smaller_sizes = torch.minimum(self.sizes[first], self.sizes[second])
        counts = self.state.partition.prototypes[self.state.is_confirmed].bincount(minlength=len(self.sizes))
        fractions = counts / self.sizes
        columns = (
            self.errors.merge_probabilities.logit(1e-6),
            smaller_sizes.log(),
            fractions[first] + fractions[second],
        )
        gains = smaller_sizes * (torch.stack(columns, dim=1) @ torch.tensor(_MERGE_WEIGHTS)).sigmoid()
        gains[(counts[first] > 0) & (counts[second] > 0)] *= _CONFIRMED_MERGE_DISCOUNT
        for index in gains.argsort(descending=True, stable=True)[:_MAX_QUESTIONS_PER_KIND]:
            groups = sorted((self.prototype_rows[first[index]], self.prototype_rows[second[index]]), key=len)[::-1]
            groups.sort(key=lambda rows: self.row_category_ids[rows[0]] not in distinct_ids)
            pair = [int(self.row_category_ids[rows[0]]) for rows in groups]
            # A merge moves whole categories, so each group must be representative of its own.
            is_representative = all(
                2 * len(rows) >= np.count_nonzero(self.row_category_ids == category_id)
                for rows, category_id in zip(groups, pair, strict=True)
            )
            if is_representative and not distinct_ids.issuperset(pair):
                kept, merged = (self._rank_images(rows)[:_SHOWN_IMAGE_COUNT] for rows in groups)
                yield float(gains[index]), Question(0, 'merge', kept, merged, pair)

    def plan_splits(self) -> Iterator[tuple[float, Question]]:
        """Yield split questions. The subset with more confirmed images, or else the larger one, keeps the id."""
        is_smaller, is_confirmed = self.errors.is_in_smaller_half, self.state.is_confirmed.numpy()
        smaller_sizes = self.state.partition.prototypes[is_smaller].bincount(minlength=len(self.sizes))
        probabilities = self.errors.split_probabilities
        gains = probabilities * smaller_sizes.where(probabilities >= _MIN_SPLIT_PROBABILITY, 1)
        for prototype in gains.argsort(descending=True, stable=True)[:_MAX_QUESTIONS_PER_KIND]:
            rows = self.prototype_rows[prototype]
            halves = [rows[~is_smaller.numpy()[rows]], rows[is_smaller.numpy()[rows]]]
            kept, moved = sorted(halves, key=lambda half: -is_confirmed[half].sum())
            moved = moved[~is_confirmed[moved]]
            if len(moved) >= _MIN_SPLIT_SIZE:
                category_id = int(self.row_category_ids[rows[0]])
                question = Question(0, 'split', self._rank_images(kept), self._rank_images(moved), [category_id])
                yield float(gains[prototype]), question

    def plan_label_questions(self) -> Iterator[tuple[float, Question]]:
        """Yield questions on the input labels that the model contradicts."""
        state, predictions = self.state, self.state.members.predictions
        neighbors = state.graph.neighbors[:, : max(state.graph.shift_count, 1)]
        certainty = (predictions.confidence / state.stability[neighbors].mean(dim=1)).nan_to_num(1.0)
        is_contradicted = predictions.categories != state.partition.categories
        gains = _WRONG_LABEL_PROBABILITY * certainty * (is_contradicted & self.is_input)
        for row in gains.argsort(descending=True, stable=True)[:_MAX_QUESTIONS_PER_KIND].tolist():
            if gains[row] > 0:
                yield float(gains[row]), self._create_image_question('label', np.array([row]))

    def plan_image_questions(self) -> Iterator[tuple[float, Question]]:
        """Yield questions on single predictions, and on the medoids of disjoint subgroups that follow their answer."""
        state = self.state
        errors = score_assignment_errors(
            state.graph, state.partition, state.is_confirmed, state.is_confirmed & ~self.is_input
        )
        # The best subgroups are chosen first, so that a medoid's question is not replaced by one on it alone.
        is_grouped, is_open = np.zeros(len(self.image_ids), bool), ~state.is_confirmed.numpy()
        for index in np.argsort(-errors.subgroup_gains, kind='stable')[:_MAX_QUESTIONS_PER_KIND]:
            rows, gain = errors.subgroups[index], errors.subgroup_gains[index]
            if gain > errors.point_probabilities[rows[0]] and not is_grouped[rows].any():
                is_grouped[rows], is_open[rows[0]] = True, False
                yield gain, self._create_image_question('image', rows)
        is_redundant, order = np.zeros_like(is_open), np.argsort(-errors.point_probabilities, kind='stable')
        for row in order[is_open[order]][:_MAX_QUESTIONS_PER_KIND]:
            gain = errors.point_probabilities[row] * (_REDUNDANCY_DISCOUNT if is_redundant[row] else 1)
            yield gain, self._create_image_question('image', np.array([row]))
            if not is_redundant[row]:
                is_redundant[state.graph.neighbors[row, :_REDUNDANT_NEIGHBOR_COUNT].numpy()] = True

    def _create_image_question(self, kind: QuestionKind, rows: np.ndarray) -> Question:
        """Return the question on ``rows[0]``, whose answer also applies to the predictions of the other ``rows``."""
        state, predictions, row = self.state, self.state.members.predictions, int(rows[0])
        indices = [
            int(each[row]) for each in (state.partition.categories, predictions.categories, predictions.runners_up)
        ]
        indices += state.partition.categories[state.graph.neighbors[row]].tolist()
        candidates = list(dict.fromkeys(self.category_ids[index] for index in indices if index >= 0))
        image_ids = self.image_ids[rows].tolist()
        return Question(0, kind, image_ids[:1], image_ids[1:], candidates[:_MAX_CANDIDATES])
