// Edits of images and categories, with the dialogs that collect their arguments.

import { openForm, pickCategory, promptValue } from './dialogs.js';
import { createElement, createImage, formatCount } from './dom.js';
import { fetchJson, findCategory, postAction, store } from './store.js';

export const getIds = (images) => images.map((image) => image.id);

/** Return the commands that apply to the images that `getImages()` returns. */
export function createImageCommands(getImages) {
  const isEnabled = () => getImages().length > 0;
  const isAssigned = () => isEnabled() && getImages().every((image) => image.category_id !== null);
  const postImages = (action) => postAction(action, { image_ids: getIds(getImages()) });
  return [
    { label: 'Confirm', key: 'c', isEnabled: isAssigned, run: () => postImages('confirm') },
    { label: 'Move', key: 'm', isEnabled, run: () => moveImages(getImages()) },
    { label: 'Discard', key: 'd', isEnabled: isAssigned, run: () => postImages('discard') },
  ];
}

async function moveImages(images) {
  const suggestedIds = [...new Set(images.map((image) => image.runner_up_id))].slice(0, 5);
  const category = await pickCategory(`Move ${formatCount(images.length, 'photo')} to`, { suggestedIds, canCreate: true });
  if (category !== undefined) await postAction('move', { image_ids: getIds(images), category });
}

export async function renameCategory(category) {
  const name = await promptValue('Category name', 'Rename', { value: category.name });
  if (name === undefined) return;
  const existing = findCategory(name);
  if (!existing || existing.id === category.id) {
    await postAction('rename', { category_id: category.id, name });
  } else {
    const explanation = createElement('p', {}, `Merge “${category.name}” into it?`);
    if (await openForm(`“${existing.name}” already exists`, 'Merge', explanation)) await mergeInto(category, existing.id);
  }
}

export function mergeInto(category, targetId) {
  return postAction('merge', { source_id: category.id, target_id: targetId }, `#/category/${targetId}`);
}

export function pickOtherCategory(title, category) {
  return pickCategory(title, { suggestedIds: [category.nearest_id], excludedId: category.id });
}

export async function mergeCategory(category) {
  const targetId = await pickOtherCategory(`Merge “${category.name}” into`, category);
  if (targetId !== undefined) await mergeInto(category, targetId);
}

/** Show sample images of two groups side by side. Each group is [title, imageIds]. */
export function createGroupPair(groups, createSample = (imageId) => createImage(imageId)) {
  return createElement('div.columns', {}, groups.map(([title, imageIds]) => createElement('section.panel', {},
    createElement('h3', {}, title),
    createElement('div.samples', {}, imageIds.slice(0, 6).map(createSample)))));
}

/** Split off `selectedImages` or, if there are none, the second group of the model's proposal. */
export async function splitCategory(category, selectedImages) {
  let imageIds = getIds(selectedImages);
  if (!imageIds.length) {
    const [keptIds, movedIds] = await fetchJson(`categories/${category.id}/split`);
    const preview = createGroupPair([
      [`${formatCount(keptIds.length, 'photo')} in “${category.name}”`, keptIds],
      [`${formatCount(movedIds.length, 'photo')} in a new category`, movedIds],
    ]);
    if (!await openForm(`Split “${category.name}”`, 'Split', preview)) return;
    imageIds = movedIds;
  }
  await postAction('split', { category_id: category.id, image_ids: imageIds });
}

export async function changeCategoryCount() {
  const input = { type: 'number', min: 1, value: store.categories.size };
  const hint = 'Known and new categories together. Your names and confirmed photos are kept.';
  const count = await promptValue('Number of categories', 'Sort again', input, hint);
  if (count !== undefined) await postAction('recluster', { num_classes: Number(count) });
}
