// The question queue: one question at a time, with reclustering between batches of answers.

import { createGroupPair } from './actions.js';
import { createButton, createButtons } from './commands.js';
import { pickCategory } from './dialogs.js';
import { createElement, createHeading, createImage } from './dom.js';
import { fetchJson, getCategoryName, postAction, store } from './store.js';
import { openViewer } from './viewer.js';

const EDITS_PER_RECLUSTERING = 15;

export function createQueueView() {
  const element = createElement('div.view.queue');

  async function update() {
    const [question] = await fetchJson('questions');
    element.dataset.kind = question?.kind ?? 'none';
    element.replaceChildren(...(question ? RENDERERS[question.kind](question) : renderEmptyQueue()));
  }

  return { element, update };
}

async function submitAnswer(question, answer) {
  await postAction('answer', { question_id: question.id, answer });
  const editCount = store.summary.edits_since_clustering;
  const isQueueEmpty = document.querySelector('.queue')?.dataset.kind === 'none';
  if (editCount >= EDITS_PER_RECLUSTERING || (isQueueEmpty && editCount)) await postAction('recluster');
}

function createAnswerButtons(question, commands) {
  const skip = { label: 'Skip', key: 'k', run: () => postAction('skip', { question_id: question.id }) };
  return createButtons([...commands, skip]);
}

function renderEmptyQueue() {
  const subtitle = store.summary.edits_since_clustering
    ? 'Sort again to apply your edits and get new questions.'
    : 'Browse the categories to check the result, or export it.';
  return [createHeading('No open questions', subtitle)];
}

function renderImageQuestion(question) {
  const [imageId] = question.image_ids;
  const pickOther = async () => {
    const category = await pickCategory('Assign the photo to', { canCreate: true });
    if (category !== undefined) await submitAnswer(question, category);
  };
  const buttons = createAnswerButtons(question, [
    { label: 'Other category', key: 'm', run: pickOther },
    { label: 'New category', key: 'n', run: () => submitAnswer(question, null) },
    { label: 'Discard', key: 'd', run: () => postAction('discard', { image_ids: [imageId] }) },
  ]);
  const candidates = question.category_ids.map((categoryId, index) => {
    const exampleIds = question.example_ids[index].filter((id) => id !== imageId).slice(0, 4);
    return createButton(
      { key: String(index + 1), style: 'candidate', run: () => submitAnswer(question, categoryId) },
      createElement('b', {}, getCategoryName(categoryId), index === 0 && createElement('small', {}, 'Current')),
      exampleIds.map((id) => createImage(id)));
  });
  const followerCount = question.other_image_ids.length;
  const effect = followerCount
    ? `If the category changes, the prediction for ${followerCount} similar photo${followerCount > 1 ? 's' : ''} changes too.`
    : 'Your answer also corrects similar photos at the next sort.';
  const heading = question.kind === 'label'
    ? createHeading('Is this label correct?', 'This confirmed photo is more similar to another category.', buttons)
    : createHeading('Which category is this?', effect, buttons);
  const subject = createButton({ key: 'e', style: 'subject', run: () => openViewer(imageId) }, createImage(imageId, 'large'));
  subject.title = subject.ariaLabel = 'Enlarge';
  return [heading, createElement('div.columns', {}, subject, createElement('div.candidates', {}, candidates))];
}

/** Merge and split questions have the same wording, so that Y always means "same". A split's answer is inverted. */
function renderPairQuestion(question) {
  const isMerge = question.kind === 'merge';
  const names = question.category_ids.map(getCategoryName);
  const buttons = createAnswerButtons(question, [
    { label: isMerge ? 'Yes, merge' : 'Yes, keep together', key: 'y', run: () => submitAnswer(question, isMerge) },
    { label: isMerge ? 'No, keep both' : 'No, split', key: 'n', run: () => submitAnswer(question, !isMerge) },
  ]);
  const subtitle = isMerge ? 'These two categories are similar.' : `Both groups are now in “${names[0]}”.`;
  const titles = isMerge ? names : ['First group', 'Second group'];
  const createSample = (imageId) => {
    const button = createButton({ style: 'preview', run: () => openViewer(imageId) }, createImage(imageId));
    button.title = button.ariaLabel = 'Enlarge';
    return button;
  };
  const groups = createGroupPair([[titles[0], question.image_ids], [titles[1], question.other_image_ids]], createSample);
  return [createHeading('Are these the same category?', subtitle, buttons), groups];
}

const RENDERERS = {
  image: renderImageQuestion, label: renderImageQuestion, merge: renderPairQuestion, split: renderPairQuestion,
};
