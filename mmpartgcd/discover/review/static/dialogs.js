// Modal dialogs. Each function resolves to the user's choice, or to undefined if the dialog is cancelled.

import { createElement, createImage, formatNumber } from './dom.js';
import { filterCategories, findCategory, store } from './store.js';

/** Show a dialog with the children that `build(close)` returns. `close(value)` resolves the returned promise. */
export function openDialog(className, label, build) {
  const { promise, resolve } = Promise.withResolvers();
  const dialog = createElement(`dialog.${className}`, { ariaLabel: label, closedBy: 'any' });
  const close = (value) => {
    dialog.close();
    dialog.remove();
    resolve(value);
  };
  dialog.onclose = () => close();
  dialog.append(...build(close));
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}

export function openForm(title, submitLabel, content, getValue = () => true) {
  return openDialog('form', title, (close) => {
    const onsubmit = (event) => {
      event.preventDefault();
      close(getValue());
    };
    const footer = createElement('div.buttons', {},
      createElement('button.plain', { type: 'button', onclick: () => close() }, 'Cancel'),
      createElement('button.primary', { autofocus: true }, submitLabel));
    return [createElement('form', { onsubmit }, createElement('h2', {}, title), content, footer)];
  });
}

export function promptValue(title, submitLabel, inputProperties, hint) {
  const input = createElement('input', { ariaLabel: title, required: true, autofocus: true, ...inputProperties });
  const result = openForm(title, submitLabel, [input, hint && createElement('p', {}, hint)], () => input.value);
  input.select();
  return result;
}

const MAX_OPTIONS = 50;

/** Resolve to a category id or, if `canCreate`, to a new name. `suggestedIds` are listed first. */
export function pickCategory(title, { suggestedIds = [], excludedId = null, canCreate = false } = {}) {
  return openDialog('picker', title, (close) => {
    const list = createElement('div.options', { role: 'listbox' });
    const placeholder = canCreate ? 'Search, or type a new name' : 'Search';
    const input = createElement('input', { ariaLabel: title, placeholder, autofocus: true });
    let activeIndex = 0;

    function setActiveIndex(index) {
      activeIndex = Math.max(0, Math.min(index, list.children.length - 1));
      [...list.children].forEach((option, optionIndex) => { option.ariaSelected = optionIndex === activeIndex; });
      list.children[activeIndex]?.scrollIntoView({ block: 'nearest' });
    }

    function renderOptions() {
      const name = input.value.trim();
      const exactMatch = findCategory(name);
      const matches = filterCategories(name);
      const suggested = suggestedIds.map((id) => store.categories.get(id)).filter((item) => matches.includes(item));
      const ranked = [...new Set([exactMatch, ...suggested, ...matches])].filter((item) => item && item.id !== excludedId);
      const createOption = (value, ...children) =>
        createElement('div.row', { role: 'option', onclick: () => close(value) }, ...children);
      const options = ranked.slice(0, MAX_OPTIONS).map((item) => createOption(item.id, ...createCategoryLabel(item)));
      if (canCreate && name && !exactMatch) {
        options.push(createOption(name, createElement('i', {}, '+'), createElement('span', {}, `Create “${name}”`)));
      }
      list.replaceChildren(...options);
      setActiveIndex(0);
    }

    input.oninput = renderOptions;
    input.onkeydown = (event) => {
      if (event.isComposing || !['Enter', 'ArrowDown', 'ArrowUp'].includes(event.key)) return;
      event.preventDefault();
      if (event.key === 'Enter') list.children[activeIndex]?.click();
      else setActiveIndex(activeIndex + (event.key === 'ArrowDown' ? 1 : -1));
    };
    renderOptions();
    return [createElement('h2', {}, title), input, list];
  });
}

export function createCategoryLabel(category) {
  return [
    createImage(category.cover_image_id),
    createElement('span', { title: category.name }, category.name),
    !category.is_known && createElement('em.badge', {}, 'new'),
    createElement('small', {}, formatNumber(category.image_count)),
  ];
}

const SHORTCUTS = [
  ['← ↑ → ↓', 'Go to another photo; with Shift, extend the selection'],
  ['Space', 'Select or deselect the photo'],
  ['A', 'Select all; Esc clears the selection'],
  ['Enter', 'Enlarge the photo; P cycles through its parts'],
  ['C', 'Confirm'], ['M', 'Move to another category'], ['D', 'Discard'], ['S', 'Split the category'],
  ['R', 'Rename the category'], ['G', 'Merge it into another'], ['V', 'Compare it with its nearest category'],
  ['[ ]', 'Previous or next category'], ['/', 'Filter categories'], ['Q', 'Questions'],
  ['Z', 'Undo'], ['T', 'Sort again'],
];

export function showShortcuts() {
  const rows = SHORTCUTS.flatMap(([key, description]) =>
    [createElement('dt', {}, createElement('kbd', {}, key)), createElement('dd', {}, description)]);
  return openDialog('form', 'Keyboard shortcuts', (close) => [
    createElement('h2', {}, 'Keyboard shortcuts'),
    createElement('dl', {}, rows),
    createElement('div.buttons', {}, createElement('button.primary', { onclick: () => close() }, 'Close')),
  ]);
}
