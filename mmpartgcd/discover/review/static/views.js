// A view is {element, grids?, isValid?, update(keepOrder)}. It is created on navigation and updated after each edit.

import {
  changeCategoryCount, createImageCommands, getIds, mergeCategory, mergeInto, pickOtherCategory, renameCategory,
  splitCategory,
} from './actions.js';
import { createButton, createButtons } from './commands.js';
import { LazyList, createElement, createHeading, createImage, createSwatch, formatCount, formatNumber } from './dom.js';
import { ImageGrid } from './grid.js';
import { fetchJson, getCategoryName, postAction, store } from './store.js';

let imageOrder = 'typical';

function getTargets(grids) {
  const selection = grids.flatMap((grid) => grid.selection);
  return selection.length ? selection : grids.flatMap((grid) => grid.targets);
}

/** Assemble a view from a sticky `heading`, a toolbar that acts on the selection in `grids`, and `content`. */
function createGridLayout(heading, grids, content, ...extraControls) {
  const counter = createElement('span.counter');
  const selectAll = () => {
    const grid = grids.find((candidate) => candidate.focusIndex >= 0) ?? grids[0];
    grid.select(grid.images);
  };
  const commands = [{ label: 'Select all', key: 'a', run: selectAll }, ...createImageCommands(() => getTargets(grids))];
  const toolbar = createElement('div.toolbar.buttons', {}, createButtons(commands), counter, ...extraControls);
  const element = createElement('div.view', {}, createElement('div.sticky', {}, heading, toolbar), content);
  element.addEventListener('selectionupdate', () => {
    const count = grids.flatMap((grid) => grid.selection).length;
    counter.textContent = count ? `${formatNumber(count)} selected` : '';
  });
  return element;
}

const formatCategoryCounts = (category) =>
  `${formatCount(category.image_count, 'photo')} · ${formatNumber(category.confirmed_count)} confirmed`;

export function createCategoryView(categoryId) {
  const getCategory = () => store.categories.get(categoryId);
  const grid = new ImageGrid('This category is empty.');
  const heading = createElement('div');
  const compare = () => { location.hash = `#/compare/${categoryId}/${getCategory().nearest_id}`; };
  const canSplit = () => grid.images.length > Math.max(grid.selection.length, 1);
  const commands = [
    { label: 'Rename', key: 'r', run: () => renameCategory(getCategory()) },
    { label: 'Merge', key: 'g', isEnabled: () => store.categories.size > 1, run: () => mergeCategory(getCategory()) },
    { label: 'Split', key: 's', isEnabled: canSplit, run: () => splitCategory(getCategory(), grid.selection) },
    { label: 'Compare', key: 'v', isEnabled: () => store.categories.has(getCategory()?.nearest_id), run: compare },
  ];
  const orderSelect = createElement('select', { ariaLabel: 'Order' },
    new Option('Most typical first', 'typical'), new Option('Least confident first', 'doubtful'));
  orderSelect.value = imageOrder;
  orderSelect.onchange = () => {
    imageOrder = orderSelect.value;
    orderSelect.blur();
    update(false);
  };

  async function update(keepOrder) {
    const category = getCategory();
    const images = await fetchJson(`categories/${categoryId}/${imageOrder}`);
    const nearestName = store.categories.get(category.nearest_id)?.name;
    const subtitle = `${formatCategoryCounts(category)}${nearestName ? ` · Most similar to ${nearestName}` : ''}`;
    heading.replaceChildren(createHeading(category.name, subtitle, createButtons(commands)));
    grid.setImages(images, keepOrder);
  }

  return { element: createGridLayout(heading, [grid], grid.element, orderSelect), grids: [grid], isValid: getCategory, update };
}

export function createImageListView(path, title, subtitle) {
  const grid = new ImageGrid('No photos.', { showCategory: true });
  return {
    element: createGridLayout(createHeading(title, subtitle), [grid], grid.element),
    grids: [grid],
    update: async (keepOrder) => grid.setImages(await fetchJson(path), keepOrder),
  };
}

export function createCompareView(...categoryIds) {
  const grids = categoryIds.map(() => new ImageGrid('This category is empty.'));
  const titles = categoryIds.map(() => createElement('header'));
  const heading = createElement('div');
  const partButtons = createElement('div.segments');
  let comparison;

  async function moveAcross() {
    const targets = getTargets(grids);
    for (const [side, categoryId] of categoryIds.entries()) {
      const imageIds = getIds(targets.filter((image) => image.category_id === categoryId));
      if (imageIds.length) await postAction('move', { image_ids: imageIds, category: categoryIds[1 - side] });
    }
  }

  function merge() {
    const [first, second] = categoryIds.map((id) => store.categories.get(id));
    return second.is_known && !first.is_known ? mergeInto(first, second.id) : mergeInto(second, first.id);
  }

  async function replaceSide(side) {
    const other = store.categories.get(categoryIds[1 - side]);
    const categoryId = await pickOtherCategory(`Compare “${other.name}” with`, other);
    if (categoryId !== undefined) location.hash = `#/compare/${categoryIds.with(side, categoryId).join('/')}`;
  }

  function setPart(part) {
    for (const grid of grids) {
      grid.part = part;
      grid.setImages(grid.images, true);
    }
    partButtons.replaceChildren(...[null, ...comparison.part_colors.keys()].map((option) => {
      const label = option === null ? ['Photo'] : [createSwatch(comparison.part_colors[option]), `Part ${option + 1}`];
      const button = createButton({ key: String(option === null ? 0 : option + 1), run: () => setPart(option) }, ...label);
      button.ariaPressed = option === part;
      return button;
    }));
  }

  async function update(keepOrder) {
    const lists = await Promise.all(categoryIds.map((id) => fetchJson(`categories/${id}/typical`)));
    if (!comparison) {
      comparison = await fetchJson(`categories/${categoryIds.join('/versus/')}`);
      setPart(comparison.part_index);
    }
    const subtitle = `They differ most in part ${comparison.part_index + 1}.`;
    const mergeButton = createButton({ label: 'Merge', key: 'g', run: merge });
    heading.replaceChildren(createHeading(categoryIds.map(getCategoryName).join(' vs. '), subtitle, partButtons, mergeButton));
    for (const [side, categoryId] of categoryIds.entries()) {
      const category = store.categories.get(categoryId);
      titles[side].replaceChildren(
        createElement('h3', {}, category.name, createElement('small', {}, formatCategoryCounts(category))),
        createButton({ label: 'Change', run: () => replaceSide(side) }));
      grids[side].setImages(lists[side], keepOrder);
    }
  }

  const columns = grids.map((grid, side) => createElement('section.panel', {}, titles[side], grid.element));
  const sideButtons = createButtons([
    { label: 'Other side', key: 'o', run: () => grids[grids[1].focusIndex < 0 ? 1 : 0].focusTile(0) },
    { label: 'Move across', key: 'x', isEnabled: () => getTargets(grids).length, run: moveAcross },
  ]);
  return {
    element: createGridLayout(heading, grids, createElement('div.columns', {}, columns), sideButtons),
    grids,
    isValid: () => categoryIds[0] !== categoryIds[1] && categoryIds.every((id) => store.categories.has(id)),
    update,
  };
}

function createCategoryCard(category) {
  return createElement('a.card', { href: `#/category/${category.id}`, title: category.name },
    createImage(category.cover_image_id),
    createElement('b', {}, createElement('span', {}, category.name), !category.is_known && createElement('em.badge', {}, 'new')),
    createElement('small', {}, formatCategoryCounts(category)),
    createElement('progress', { max: category.image_count, value: category.confirmed_count, ariaLabel: 'Confirmed' }));
}

export function createOverview() {
  const header = createElement('div');
  const cards = new LazyList(createElement('div.cards'), createCategoryCard);
  const buttons = createButtons([
    { label: 'Change the number of categories', run: changeCategoryCount },
    { label: 'Answer questions', style: 'primary', run: () => { location.hash = '#/queue'; } },
  ]);

  function update() {
    const categories = [...store.categories.values()];
    const statistics = {
      Photos: store.summary.image_count,
      'Known categories': categories.filter((category) => category.is_known).length,
      'New categories': categories.filter((category) => !category.is_known).length,
      'Confirmed photos': store.summary.confirmed_count,
    };
    header.replaceChildren(
      createHeading('Overview', 'Open a category to name and correct it, or answer the most useful questions first.', buttons),
      createElement('div.statistics', {}, Object.entries(statistics).map(([label, count]) =>
        createElement('div.panel', {}, createElement('b', {}, formatNumber(count)), label))));
    cards.setItems(categories);
  }

  return { element: createElement('div.view', {}, header, cards.element), update };
}

export function createSkippedView() {
  const rows = new LazyList(createElement('div.files', { 'data-empty': 'Every file was read.' }), ({ id, reason }) =>
    createElement('div', {}, createElement('span', {}, id), createElement('small', {}, reason)));
  const heading = createHeading('Skipped files', 'Files that are not part of this project, with the reason for each.');
  return {
    element: createElement('div.view', {}, heading, rows.element),
    update: async () => rows.setItems((await fetchJson('skipped')).map(([path, reason]) => ({ id: path, reason }))),
  };
}
