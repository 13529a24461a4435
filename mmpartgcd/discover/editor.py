"""The user's edits to a project."""

from collections.abc import Iterable, Sequence

from ..utils.errors import InputError
from .decisions import DecisionWriter
from .names import NameIndex, validate_name


class ProjectEditor(DecisionWriter):
    """The editing methods of :class:`~mmpartgcd.discover.project.Project`. Each is one transaction and undo step.

    Move, confirm and discard record per-image decisions. Rename, merge and split record group decisions,
    whose images stay unconfirmed.
    """

    def create_category(self, name: str | None = None) -> int:
        """Within :meth:`record_edit`, create a category named ``name`` (default: generated), and return its id.

        :meth:`undo_last_edit` reverts ``name`` but keeps the category's row, because ids are never reused.
        """
        category_id = NameIndex(self.database).create_category()
        if name is not None:
            self._set_name(category_id, name)
        return category_id

    def _set_name(self, category_id: int, name: str) -> None:
        name = validate_name(name)
        holders = self.database.execute(
            'SELECT name FROM categories WHERE id != ? AND EXISTS (SELECT 1 FROM members WHERE category_id = id)',
            category_id,
        )
        if taken := [other for (other,) in holders if other.casefold() == name.casefold()]:
            raise InputError(
                f'name={name!r} is in use: the category {taken[0]!r} already exists. Merge the two categories, or '
                'choose another name.'
            )
        old_name = self.database.query_value('SELECT name FROM categories WHERE id = ?', category_id)
        self.write_rows('aliases', [old_name, name], [(old_name, category_id)])
        self.write_rows('categories', [category_id], [(category_id, name, True)])

    def remove_aliases(self, names: Iterable[str]) -> None:
        """Within :meth:`record_edit`, delete the aliases (former names) that match ``names``, ignoring case."""
        folded_names = {name.casefold() for name in names}
        aliases = self.database.query_column('SELECT name FROM aliases')
        self.write_rows('aliases', [alias for alias in aliases if alias.casefold() in folded_names], [])

    def move_images(self, image_ids: Sequence[int], category: int | str | None) -> int:
        """Confirm ``image_ids`` in ``category``, and return the category's id.

        Args:
            category: An id; a name, which is matched ignoring case or else created; or ``None`` for a new category.
        """
        with self.record_edit(f'Move {self._describe_images(image_ids)}'):
            if isinstance(category, str):
                self.remove_aliases([validate_name(category)])
                category_id = NameIndex(self.database).find_category(validate_name(category))
                category_id = category_id or self.create_category(category)
            else:
                category_id = self.create_category() if category is None else self.get_category(category).id
            self.anchor_category(category_id)
            self.set_labels(dict.fromkeys(image_ids, category_id))
        return category_id

    def confirm_images(self, image_ids: Sequence[int]) -> None:
        """Confirm ``image_ids`` in their current categories."""
        with self.record_edit(f'Confirm {self._describe_images(image_ids)}'):
            self.set_labels({image.id: image.category_id for image in self.get_images(image_ids)})

    def discard_images(self, image_ids: Sequence[int]) -> None:
        """Exclude ``image_ids`` from every category and from clustering. Their files are not modified."""
        with self.record_edit(f'Discard {self._describe_images(image_ids)}'):
            self.set_labels(dict.fromkeys(image_ids))

    def _describe_images(self, image_ids: Sequence[int]) -> str:
        if not (images := self.get_images(image_ids)):
            raise InputError('image_ids is empty. Select at least one image.')
        return images[0].file_name if len(images) == 1 else f'{len(images)} images'

    def rename_category(self, category_id: int, name: str) -> None:
        """Rename ``category_id`` to ``name``. Reclustering assigns the name to the cluster of its typical images."""
        with self.record_edit(f'Rename {self.get_category(category_id).name} to {validate_name(name)}'):
            self._set_name(category_id, name)
            self.anchor_category(category_id)

    def merge_categories(self, source_id: int, target_id: int) -> None:
        """Move all images of ``source_id`` into ``target_id``. An unnamed target inherits the source's name."""
        source, target = self.get_category(source_id), self.get_category(target_id)
        if source_id == target_id:
            raise InputError(
                f'Cannot merge {source.name!r} with itself: source_id={source_id} must differ from target_id.'
            )
        with self.record_edit(f'Merge {source.name} into {target.name}'):
            self.anchor_category(target_id)
            self.set_group(self.list_member_ids(source_id), target_id)
            self.redirect_category(source_id, target_id)
            named_ids = self.database.query_column('SELECT id FROM categories WHERE is_named')
            if source_id in named_ids and target_id not in named_ids:
                self._set_name(target_id, source.name)

    def redirect_category(self, source_id: int, target_id: int) -> None:
        """Within :meth:`record_edit`, reassign the remaining decisions and names of ``source_id`` to ``target_id``."""
        decisions = self.database.execute('SELECT * FROM decisions WHERE category_id = ?', source_id)
        redirected = [(image_id, target_id, *rest) for image_id, _, *rest in decisions]
        self.write_rows('decisions', [row[0] for row in redirected], redirected)
        names = self.database.query_column(
            'SELECT name FROM categories WHERE id = ?1 UNION SELECT name FROM aliases WHERE category_id = ?1', source_id
        )
        self.write_rows('aliases', names, [(name, target_id) for name in names])

    def split_category(self, category_id: int, image_ids: Sequence[int] | None = None, name: str | None = None) -> int:
        """Move ``image_ids`` (default: the smaller group of :meth:`propose_split`) into a new category.

        Returns:
            The id of the new category.
        """
        with self.record_edit(f'Split {self.get_category(category_id).name}'):
            member_ids = self.list_member_ids(category_id)
            moved_ids = set(self.propose_split(category_id)[1] if image_ids is None else image_ids)
            if not moved_ids or not moved_ids < set(member_ids):
                raise InputError(
                    f'image_ids must be a non-empty proper subset of the {len(member_ids)} images of '
                    f'category_id={category_id}, got {sorted(moved_ids)}.'
                )
            new_id = self.create_category(name)
            self.set_group([image_id for image_id in member_ids if image_id not in moved_ids], category_id)
            self.set_group(sorted(moved_ids), new_id)
        return new_id
