"""Recording the user's decisions on single images and on groups."""

from collections import Counter
from collections.abc import Sequence

from .database import ID_LIST, NO_ANCHOR_GROUP
from .history import EditHistory

#: At most this many of a group's most typical images, and at most half of them, are held in its category.
MAX_ANCHORS_PER_GROUP = 5
_GROUP_MEMBERS = f'decisions JOIN members USING (image_id, category_id) WHERE group_id != {NO_ANCHOR_GROUP}'
#: The parameters are a category id, and the ids of images whose clusters are counted.
_COUNT_CONFIRMED_IMAGES = f"""
SELECT count(*) FROM decisions JOIN predictions USING (image_id)
WHERE decisions.category_id = ? AND group_id IS NULL AND source != 'input'
    AND prototype IN (SELECT prototype FROM predictions WHERE image_id IN {ID_LIST})
"""


class DecisionWriter(EditHistory):
    """The methods of :class:`~mmpartgcd.discover.project.Project` that write decisions within an edit."""

    def set_labels(self, category_ids: dict[int, int | None], source: str = 'user') -> None:
        """Within :meth:`record_edit`, confirm images in ``category_ids``, keyed by image id. ``None`` discards one."""
        run = self.database.get_setting('run', 0)
        rows = [(image_id, category_id, None, run, source) for image_id, category_id in category_ids.items()]
        groups = self._get_groups(list(category_ids))
        self.write_rows('decisions', list(category_ids), rows)
        self._release_groups({group for key, (label, group) in groups.items() if category_ids[key] == label})

    def set_group(self, image_ids: Sequence[int], category_id: int, source: str = 'user') -> None:
        """Within :meth:`record_edit`, assign ``image_ids`` to ``category_id`` as groups, preserving confirmations."""
        statement = f'SELECT image_id, category_id FROM decisions WHERE group_id IS NULL AND image_id IN {ID_LIST}'
        labels = dict(self.database.execute(statement, list(image_ids)))
        group_ids = self._assign_group_ids([image_id for image_id in image_ids if image_id not in labels])
        run = self.database.get_setting('run', 0)
        rows = [(image_id, category_id, group_id, run, source) for image_id, group_id in group_ids.items()]
        self.write_rows('decisions', list(group_ids), rows)
        self.set_labels({image_id: category_id for image_id, label in labels.items() if label != category_id})
        self._release_groups(set(group_ids.values()) - {NO_ANCHOR_GROUP})

    def _get_groups(self, image_ids: list[int]) -> dict[int, tuple[int, int]]:
        """Return the category id and group id of each of ``image_ids`` that may anchor its current category."""
        statement = f'SELECT image_id, category_id, group_id FROM {_GROUP_MEMBERS} AND image_id IN {ID_LIST}'
        return {key: (label, group) for key, label, group in self.database.execute(statement, image_ids)}

    def _assign_group_ids(self, image_ids: list[int]) -> dict[int, int]:
        """Return a new group id for each of ``image_ids``.

        An earlier group that is mostly among them stays distinct, so that each side of a merge keeps its anchors. The
        other images form one group, which has no anchors if they are few.
        """
        old_ids = {image_id: group_id for image_id, (_, group_id) in self._get_groups(image_ids).items()}
        counts = Counter(old_ids.values())
        statement = f'SELECT group_id, count(*) FROM {_GROUP_MEMBERS} AND group_id IN {ID_LIST} GROUP BY group_id'
        sizes = self.database.execute(statement, list(counts))
        new_ids = {group_id: self._get_next_group_id() for group_id, size in sizes if 2 * counts[group_id] > size}
        group_ids = {image_id: new_ids[group_id] for image_id, group_id in old_ids.items() if group_id in new_ids}
        has_few_others = 2 * (len(image_ids) - len(group_ids)) < max(map(counts.__getitem__, new_ids), default=0)
        return dict.fromkeys(image_ids, NO_ANCHOR_GROUP if has_few_others else self._get_next_group_id()) | group_ids

    def _release_groups(self, group_ids: set[int]) -> None:
        """Remove the anchors of each of ``group_ids`` whose clusters the user has mostly confirmed.

        The images that the user left unconfirmed there are the likeliest errors, so they must remain free to move.
        """
        for group_id in group_ids:
            statement = f'SELECT decisions.* FROM {_GROUP_MEMBERS} AND group_id = ?'
            rows = self.database.execute(statement, group_id)
            image_ids = [row[0] for row in rows]
            confirmed_count = self.database.query_value(_COUNT_CONFIRMED_IMAGES, rows[0][1], image_ids) if rows else 0
            if confirmed_count >= max(len(rows), MAX_ANCHORS_PER_GROUP):
                self.write_rows('decisions', image_ids, [(*row[:2], NO_ANCHOR_GROUP, *row[3:]) for row in rows])

    def _get_next_group_id(self) -> int:
        group_id = self.database.get_setting('group_count', 0) + 1
        self.database.set_settings(group_count=group_id)
        return group_id

    def anchor_category(self, category_id: int) -> None:
        """Within :meth:`record_edit`, record the images of ``category_id`` as a group decision.

        This is skipped if a member has a group decision or an input label. Without either, an outlier moved into
        the category would be its only decision, and reclustering would assign the name to the outlier's cluster.
        """
        statement = (
            'SELECT 1 FROM decisions JOIN members USING (image_id, category_id) '
            f'WHERE category_id = ? AND (group_id != {NO_ANCHOR_GROUP} OR source = ?) LIMIT 1'
        )
        if not self.database.query_value(statement, category_id, 'input'):
            statement = 'SELECT image_id FROM members WHERE category_id = ?'
            self.set_group(self.database.query_column(statement, category_id), category_id)
