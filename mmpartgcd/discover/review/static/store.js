// The client's copy of the project state, and the requests that read and edit it.

export const store = { name: '', summary: {}, categories: new Map(), doubtfulBelow: 0, isBusy: true };
let changeListener;

export function setChangeListener(listener) {
  changeListener = listener;
}

export async function fetchJson(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => null);
  if (!response?.headers.get('Content-Type')?.includes('json')) {
    throw new Error('The server is not reachable. Run "mmpartgcd review" again and open the URL that it prints.');
  }
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

const collator = new Intl.Collator(undefined, { numeric: true });

const rankById = new Map();

/** Categories are sorted by name, novel ones first. With `keepOrder`, renaming or confirming does not move one. */
export function setState(state, keepOrder = true) {
  if (!keepOrder) rankById.clear();
  const getRank = (category) => rankById.get(category.id) ?? -1;
  const sorted = state.categories.toSorted((a, b) =>
    getRank(a) - getRank(b) || a.is_known - b.is_known || collator.compare(a.name, b.name));
  if (!rankById.size) sorted.forEach((category, index) => rankById.set(category.id, index));
  store.categories = new Map(sorted.map((category) => [category.id, category]));
  Object.assign(store, { name: state.name, summary: state.summary, doubtfulBelow: state.doubtful_below });
}

export function getCategoryName(categoryId) {
  return categoryId === null ? 'Discarded' : store.categories.get(categoryId)?.name ?? '';
}

export function normalizeName(name) {
  return name.normalize().trim().toLowerCase();
}

export function findCategory(name) {
  return [...store.categories.values()].find((category) => normalizeName(category.name) === normalizeName(name));
}

export function filterCategories(query) {
  const words = normalizeName(query).split(/\s+/);
  return [...store.categories.values()].filter(({ name }) => words.every((word) => normalizeName(name).includes(word)));
}

export function setBusy(isBusy) {
  store.isBusy = isBusy;
  document.body.ariaBusy = isBusy;
}

const STATUS_TEXTS = {
  recluster: ['Sorting again…', 'Sorted again'],
  export: ['Writing files…', 'Updated assignments.csv and report.html'],
  skip: ['Saving…', 'Skipped the question'],
};

/** Send one edit, then update the page. If `nextHash` is given, the page navigates to it. */
export async function postAction(action, body = {}, nextHash = null) {
  const status = document.getElementById('status');
  const [pendingText, doneText] = STATUS_TEXTS[action] ?? ['Saving…'];
  const previousEdit = store.summary.undo_description;
  const isReclustered = action === 'recluster';
  status.textContent = pendingText;
  setBusy(true);
  try {
    const headers = { 'Content-Type': 'application/json' };
    setState(await fetchJson(action, { method: 'POST', headers, body: JSON.stringify(body) }), !isReclustered);
  } catch (error) {
    status.textContent = 'Not saved';
    // Another tab may have changed the project. If this request fails too, `error` already reports the cause.
    await fetchJson('state').then(setState).then(() => changeListener()).catch(() => {});
    setBusy(false);
    throw error;
  }
  const description = action === 'undo' ? `Undone: ${previousEdit}` : `Saved: ${store.summary.undo_description ?? 'no change'}`;
  status.textContent = doneText ?? description;
  if (nextHash) history.pushState(null, '', nextHash);
  await changeListener({ isReclustered }).finally(() => setBusy(false));
}
