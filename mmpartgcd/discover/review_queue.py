"""The stored queue of review questions, and the edits that their answers make."""

import json

from ..utils.errors import InputError
from .database import ID_LIST
from .editor import ProjectEditor
from .records import Question

Answer = bool | int | str | None
_PAGE_SIZE = 200


def get_answer_key(question: Question) -> str:
    """Return the key under which an answer or a skip is stored, so that ``question`` is not repeated."""
    if question.kind in ('image', 'label'):
        return f'image:{question.image_ids[0]}'
    if question.kind == 'merge':
        return f'merge:{min(question.category_ids)}:{max(question.category_ids)}'
    # A category that has doubled in size is worth another question.
    size = len(question.image_ids) + len(question.other_image_ids)
    return f'split:{question.category_ids[0]}:{size.bit_length()}'


class ReviewQueue(ProjectEditor):
    """The question methods of :class:`~mmpartgcd.discover.project.Project`. Each clustering refills the queue."""

    def list_questions(self, limit: int = 1) -> list[Question]:
        """Return the ``limit`` highest-ranked questions that are neither answered nor invalidated by later edits."""
        questions: list[Question] = []
        last_id, statement = 0, 'SELECT id, content FROM questions WHERE id > ? ORDER BY id LIMIT ?'
        with self.database.transaction():
            while rows := self.database.execute(statement, last_id, _PAGE_SIZE):
                for last_id, content in rows:
                    if question := self._update_question(Question(last_id, *json.loads(content))):
                        questions.append(question)
                    if len(questions) >= limit:
                        return questions[:limit]
        return questions

    def _update_question(self, question: Question) -> Question | None:
        """Restrict ``question`` to the current categories. Return ``None`` if it is answered or obsolete."""
        if self.database.query_value('SELECT 1 FROM answers WHERE key = ?', get_answer_key(question)):
            return None
        if question.kind in ('image', 'label'):
            (image,) = self.get_images(question.image_ids)
            if image.category_id is None or image.is_confirmed != (question.kind == 'label'):
                return None
            if image.category_id != question.category_ids[0]:
                return None
            statement = 'SELECT 1 FROM members WHERE category_id = ? LIMIT 1'
            return question._replace(
                other_image_ids=self._filter_members(question.other_image_ids, image.category_id),
                category_ids=[each for each in question.category_ids if self.database.query_value(statement, each)],
            )
        first = self._filter_members(question.image_ids, question.category_ids[0])
        second = self._filter_members(question.other_image_ids, question.category_ids[-1])
        if question.kind == 'split':  # the answer moves these images
            second = [image.id for image in self.get_images(second) if not image.is_confirmed]
        if 2 * len(first) <= len(question.image_ids) or 2 * len(second) <= len(question.other_image_ids):
            return None
        return question._replace(image_ids=first, other_image_ids=second)

    def _filter_members(self, image_ids: list[int], category_id: int) -> list[int]:
        statement = f'SELECT image_id FROM members WHERE category_id = ? AND image_id IN {ID_LIST}'
        member_ids = set(self.database.query_column(statement, category_id, image_ids))
        return [image_id for image_id in image_ids if image_id in member_ids]

    def _get_question(self, question_id: int) -> Question:
        content = self.database.query_value('SELECT content FROM questions WHERE id = ?', question_id)
        question = content and self._update_question(Question(question_id, *json.loads(content)))
        if not question:
            raise InputError(f'question_id={question_id} is no longer in the queue. Load the next question.')
        return question

    def _close_question(self, question: Question) -> None:
        key = get_answer_key(question)
        self.write_rows('answers', [key], [(key,)])

    def _move_predictions(self, image_ids: list[int], category_id: int) -> None:
        """Predict ``category_id`` for the unconfirmed ``image_ids``. The next clustering may move them back."""
        image_ids = [image.id for image in self.get_images(image_ids) if not image.is_confirmed]
        statement = 'SELECT prototype FROM predictions WHERE image_id = ?'
        prototype = self.database.query_value(statement, self.list_member_ids(category_id)[0])
        rows = self.database.execute(
            'SELECT image_id, ?, category_id, confidence, typicality, stability, ?, neighbor_ids, run '
            f'FROM predictions WHERE image_id IN {ID_LIST}',
            category_id,
            prototype,
            image_ids,
        )
        self.write_rows('predictions', image_ids, rows)
        self.write_rows('decisions', image_ids, [])

    def skip_question(self, question_id: int) -> None:
        """Remove ``question_id`` from the queue without a decision."""
        with self.record_edit('Skip a question'):
            self._close_question(self._get_question(question_id))

    def answer_question(self, question_id: int, answer: Answer) -> None:
        """Apply ``answer`` to ``question_id`` as one undo step.

        Args:
            answer: A bool for ``'merge'`` and ``'split'``. Otherwise the ``category`` of :meth:`move_images`.
        """
        with self.record_edit('Answer a question'):
            question = self._get_question(question_id)
            is_binary = question.kind in ('merge', 'split')
            if isinstance(answer, bool) != is_binary:
                expected = 'True or False' if is_binary else 'a category id, a name or None'
                raise InputError(f'The answer to a {question.kind!r} question must be {expected}, got {answer!r}.')
            self._close_question(question)
            if not is_binary:
                category_id = self.move_images(question.image_ids, answer)
                if question.other_image_ids and category_id != question.category_ids[0]:
                    self._move_predictions(question.other_image_ids, category_id)
            elif answer and question.kind == 'merge':
                self.merge_categories(question.category_ids[1], question.category_ids[0])
            elif answer:
                new_id = self.split_category(question.category_ids[0], question.other_image_ids)
                self._close_question(question._replace(kind='merge', category_ids=[question.category_ids[0], new_id]))
