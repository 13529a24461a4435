// A grid of images with selection by mouse and keyboard.

import { updateButtons } from './commands.js';
import { LazyList, createElement, createImage } from './dom.js';
import { getCategoryName, store } from './store.js';
import { openViewer } from './viewer.js';

export const DRAG_TYPE = 'application/x-mmpartgcd-image-ids';

export class ImageGrid {
  #selectedIds = new Set();
  #anchorIndex = 0;
  #rankById = new Map();

  /** `part` selects an overlay, and `showCategory` captions each tile with its category. */
  constructor(emptyText, { showCategory = false, part = null } = {}) {
    Object.assign(this, { showCategory, part });
    this.element = createElement('div.grid', {
      role: 'listbox', ariaLabel: 'Photos', ariaMultiSelectable: true, 'data-empty': emptyText,
    });
    this.list = new LazyList(this.element, (image) => this.#createTile(image));
  }

  get images() {
    return this.list.items;
  }

  get selection() {
    return this.images.filter((image) => this.#selectedIds.has(image.id));
  }

  get focusIndex() {
    return [...this.element.children].indexOf(document.activeElement);
  }

  /** The images that a command applies to: the selection, or else the focused image. */
  get targets() {
    const { selection, focusIndex } = this;
    return selection.length || focusIndex < 0 ? selection : [this.images[focusIndex]];
  }

  /** Show `images` and clear the selection. With `keepOrder`, an edit does not reorder the remaining tiles. */
  setImages(images, keepOrder) {
    const { focusIndex } = this;
    if (keepOrder) images = images.toSorted((a, b) => (this.#rankById.get(a.id) ?? -1) - (this.#rankById.get(b.id) ?? -1));
    else this.#rankById = new Map(images.map((image, index) => [image.id, index]));
    this.list.setItems(images.map((image) => ({ ...image, caption: this.#formatCaption(image), part: this.part })));
    if (focusIndex >= 0) this.focusTile(focusIndex, false);
    this.select([]);
  }

  select(images) {
    this.#selectedIds = new Set(images.map((image) => image.id));
    for (const tile of this.element.children) tile.ariaSelected = this.#selectedIds.has(Number(tile.dataset.id));
    this.element.dispatchEvent(new Event('selectionupdate', { bubbles: true }));
    updateButtons();
  }

  focusTile(index, shouldScroll = true) {
    const tile = this.list.renderThrough(Math.max(0, Math.min(index, this.images.length - 1)));
    tile?.focus({ preventScroll: true });
    if (shouldScroll) tile?.scrollIntoView({ block: 'nearest' });
  }

  /** Handle a navigation or selection key, and return whether `event` was one. */
  handleKey(event) {
    const index = this.focusIndex;
    const columnCount = getComputedStyle(this.element).gridTemplateColumns.split(' ').length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnCount, ArrowDown: columnCount }[event.key];
    if (step && this.images.length) {
      this.focusTile(index < 0 ? 0 : index + step);
      if (event.shiftKey && index >= 0) this.#selectRange(index, this.focusIndex);
    } else if (event.key === ' ' && index >= 0) this.#toggle(index);
    else if (event.key === 'Enter' && index >= 0) openViewer(this.images[index].id, this);
    else return false;
    return true;
  }

  #toggle(index) {
    const { id } = this.images[index];
    if (!this.#selectedIds.delete(id)) this.#selectedIds.add(id);
    this.#anchorIndex = index;
    this.select(this.selection);
  }

  #selectRange(first, last) {
    this.select([...this.selection, ...this.images.slice(Math.min(first, last), Math.max(first, last) + 1)]);
  }

  #formatCaption(image) {
    if (image.category_id === null) return image.file_name;
    if (this.showCategory) return getCategoryName(image.category_id);
    const alternative = image.confidence < store.doubtfulBelow && getCategoryName(image.runner_up_id);
    return alternative ? `or ${alternative}` : image.file_name;
  }

  #createTile(image) {
    const findIndex = () => this.images.findIndex(({ id }) => id === image.id);
    const enlarge = (event) => {
      event.stopPropagation();
      this.focusTile(findIndex(), false);
      openViewer(image.id, this);
    };
    const tile = createElement('div.tile', {
      role: 'option',
      tabIndex: -1,
      draggable: true,
      title: image.file_name,
      ariaSelected: this.#selectedIds.has(image.id),
      'data-id': image.id,
      onclick: (event) => (event.shiftKey ? this.#selectRange(this.#anchorIndex, findIndex()) : this.#toggle(findIndex())),
      ondblclick: enlarge,
      ondragstart: (event) => {
        const imageIds = this.#selectedIds.has(image.id) ? [...this.#selectedIds] : [image.id];
        event.dataTransfer.setData(DRAG_TYPE, JSON.stringify(imageIds));
      },
    });
    tile.append(
      createImage(image.id, 'small', image.part),
      createElement('button.enlarge', { tabIndex: -1, title: 'Enlarge', ariaLabel: 'Enlarge', onclick: enlarge }, '⤢'),
      createElement('footer', {}, createElement('span', {}, image.caption), createConfidenceBadge(image)));
    return tile;
  }
}

function createConfidenceBadge(image) {
  if (image.category_id === null) return null;
  if (image.is_confirmed) return createElement('em.badge.confirmed', { title: 'Confirmed' }, '✓');
  const level = image.confidence < store.doubtfulBelow ? 'doubtful' : 'confident';
  return createElement(`em.badge.${level}`, { title: 'Confidence' }, image.confidence.toFixed(2));
}
