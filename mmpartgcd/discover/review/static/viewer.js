// The enlarged view of one image, with its parts and nearest neighbors.

import { createImageCommands } from './actions.js';
import { createButton, createButtons, updateButtons } from './commands.js';
import { openDialog } from './dialogs.js';
import { createElement, createImage, createSwatch, getImageUrl } from './dom.js';
import { fetchJson, getCategoryName, postAction, store } from './store.js';

let activeViewer = null;

export const refreshViewer = () => activeViewer?.refresh();

/** Open the image `imageId`. The arrow keys step through the images of `grid`, if one is given. */
export async function openViewer(imageId, grid = null) {
  const element = createElement('div.viewer-body', { tabIndex: -1, autofocus: true });
  const isClosed = openDialog('viewer', 'Photo', (close) => {
    activeViewer = new Viewer(element, grid, close);
    return [element];
  });
  const viewer = activeViewer;
  await viewer.show(imageId);
  await isClosed;
  if (activeViewer === viewer) activeViewer = null;
  grid?.focusTile(viewer.index);
}

class Viewer {
  index = 0;
  #part = null;
  #isGridImage = false;

  constructor(element, grid, close) {
    Object.assign(this, { element, grid, close });
    element.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step) this.#step(step);
    };
  }

  async show(imageId) {
    const index = this.#findIndex(imageId);
    this.imageId = imageId;
    this.#isGridImage = index >= 0;
    if (index >= 0) this.index = index;
    const image = await fetchJson(`images/${imageId}`);
    if (imageId === this.imageId) this.#render(image);
  }

  /** After an edit, show the same image or, if it has left the grid, the one that took its index. */
  refresh() {
    if (!this.#isGridImage || this.#findIndex(this.imageId) >= 0) return this.show(this.imageId);
    const next = this.grid.images[this.index] ?? this.grid.images.at(-1);
    return next ? this.show(next.id) : this.close();
  }

  #findIndex(imageId) {
    return this.grid?.images.findIndex((image) => image.id === imageId) ?? -1;
  }

  #step(offset) {
    const image = this.grid?.images[this.index + offset];
    if (image) this.show(image.id);
  }

  #render(image) {
    const largeImage = createImage(image.id, 'large', this.#part);
    const parts = [null, 'all', ...image.part_colors.keys()];
    const setPart = (part) => {
      this.#part = part;
      largeImage.src = getImageUrl(image.id, 'large', part);
      partButtons.forEach((button, index) => { button.ariaPressed = parts[index] === part; });
    };
    const partButtons = parts.map((part) => {
      const label = typeof part === 'number'
        ? [createSwatch(image.part_colors[part]), `Part ${part + 1}`]
        : [part ? 'All parts' : 'Photo'];
      return createPreviewButton(image.id, part, label, () => setPart(part));
    });
    const cycleParts = { label: 'Next', key: 'p', run: () => setPart(parts[(parts.indexOf(this.#part) + 1) % parts.length]) };
    const undo = { label: 'Undo', key: 'z', isEnabled: () => store.summary.undo_description, run: () => postAction('undo') };
    const createStepButton = (label, offset) => createButton({
      label, style: 'step', isEnabled: () => this.grid?.images[this.index + offset], run: () => this.#step(offset),
    });
    // While the next image loads, a key press must not edit this one.
    const getTargets = () => (image.id === this.imageId ? [image] : []);
    const neighborButtons = image.neighbors.map((neighbor) =>
      createPreviewButton(neighbor.id, null, [getCategoryName(neighbor.category_id)], () => this.show(neighbor.id)));
    this.element.replaceChildren(
      createElement('div.stage', {}, createStepButton('‹', -1), largeImage, createStepButton('›', 1)),
      createElement('aside', {},
        createElement('header', {},
          createElement('h2', {}, getCategoryName(image.category_id)),
          createButton(undo),
          createElement('button.plain', { onclick: () => this.close() }, 'Close')),
        createElement('p', {}, formatAssignment(image)),
        createElement('p', {}, image.file_name),
        createElement('div.buttons', {}, createButtons(createImageCommands(getTargets))),
        createElement('header', {}, createElement('h3', {}, 'Parts'), createButton(cycleParts)),
        createElement('div.samples.parts', {}, partButtons),
        createElement('h3', {}, 'Nearest neighbors'),
        createElement('div.samples.neighbors', {}, neighborButtons)));
    setPart(this.#part);
    this.element.focus();
    updateButtons();
  }
}

function createPreviewButton(imageId, part, label, run) {
  const caption = createElement('span', {}, label);
  caption.title = caption.textContent;
  return createButton({ style: 'preview', run }, createImage(imageId, 'small', part), caption);
}

function formatAssignment(image) {
  if (image.category_id === null) return 'Move it to a category to restore it.';
  if (image.is_confirmed) return 'Confirmed';
  const runnerUp = getCategoryName(image.runner_up_id);
  return `Confidence ${image.confidence.toFixed(2)}${runnerUp && ` · Second choice: ${runnerUp}`}`;
}
