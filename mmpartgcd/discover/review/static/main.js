// Routing, the sidebar, the top bar and global keyboard handling.

import { createButtons, dispatchShortcut, runCommand, updateButtons } from './commands.js';
import { createCategoryLabel, showShortcuts } from './dialogs.js';
import { LazyList, createElement, formatNumber } from './dom.js';
import { DRAG_TYPE } from './grid.js';
import { createQueueView } from './queue.js';
import { fetchJson, filterCategories, postAction, setBusy, setChangeListener, setState, store } from './store.js';
import { refreshViewer } from './viewer.js';
import { createCategoryView, createCompareView, createImageListView, createOverview, createSkippedView } from './views.js';

const ROUTES = new Map(Object.entries({
  category: createCategoryView,
  compare: (firstId, secondId) => createCompareView(firstId, secondId),
  queue: createQueueView,
  skipped: createSkippedView,
  doubtful: () => createImageListView('doubtful', 'Doubtful', `Photos with a confidence below ${store.doubtfulBelow}, lowest first.`),
  discarded: () => createImageListView('discarded', 'Discarded', 'Move a photo to a category to restore it. Original files are never deleted.'),
}));

const main = document.querySelector('main');
const filterInput = document.getElementById('filter');
const categoryList = new LazyList(document.getElementById('categories'), createCategoryLink);
let view = null;
let viewHash = null;

/** Update the current view, or create the one that the URL names. */
async function renderPage({ isReclustered = false } = {}) {
  const isNavigation = location.hash !== viewHash;
  if (isNavigation) {
    const [route, ...ids] = location.hash.split('/').slice(1);
    view = (ROUTES.get(route) ?? createOverview)(...ids.map(Number));
    viewHash = location.hash;
  }
  if (view.isValid && !view.isValid()) {
    history.replaceState(null, '', '#/');
    return renderPage();
  }
  const renderedView = view;
  await renderedView.update(!isNavigation && !isReclustered);
  if (renderedView !== view) return;
  if (!view.element.isConnected) {
    main.replaceChildren(view.element);
    main.scrollTop = 0;
  }
  renderSidebar(isNavigation);
  await refreshViewer();
  updateButtons();
}

function renderSidebar(shouldScroll) {
  document.title = `${store.name} · mmpartgcd review`;
  document.getElementById('project-name').textContent = store.name;
  document.getElementById('discarded-count').textContent = formatNumber(store.summary.discarded_count);
  document.getElementById('skipped-count').textContent = formatNumber(store.summary.skipped_count);
  undoButton.title = store.summary.undo_description ?? '';
  reclusterButton.dataset.count = store.summary.edits_since_clustering;
  reclusterButton.title = `Edits since the last sort: ${store.summary.edits_since_clustering}`;
  categoryList.setItems(filterCategories(filterInput.value));
  for (const link of document.querySelectorAll('#sidebar a')) {
    link.ariaCurrent = link.hash === (location.hash || '#/') ? 'page' : null;
  }
  if (shouldScroll) categoryList.element.querySelector('[aria-current]')?.scrollIntoView({ block: 'nearest' });
}

function createCategoryLink(category) {
  const link = createElement('a.row', {
    href: `#/category/${category.id}`,
    ariaCurrent: location.hash === `#/category/${category.id}` ? 'page' : null,
  }, createCategoryLabel(category));
  link.ondragover = (event) => {
    if (!event.dataTransfer.types.includes(DRAG_TYPE)) return;
    event.preventDefault();
    link.classList.add('drop-target');
  };
  link.ondragleave = () => link.classList.remove('drop-target');
  link.ondrop = (event) => {
    event.preventDefault();
    link.classList.remove('drop-target');
    const imageIds = JSON.parse(event.dataTransfer.getData(DRAG_TYPE));
    runCommand({ run: () => postAction('move', { image_ids: imageIds, category: category.id }) });
  };
  return link;
}

function stepCategory(offset) {
  const { items } = categoryList;
  const index = items.findIndex((category) => location.hash === `#/category/${category.id}`);
  const nextIndex = index < 0 ? 0 : index + offset;
  if (!items[nextIndex]) return;
  categoryList.renderThrough(nextIndex);
  location.hash = `#/category/${items[nextIndex].id}`;
}

const NAVIGATION_KEYS = {
  '[': () => stepCategory(-1),
  ']': () => stepCategory(1),
  '/': () => filterInput.select(),
  q: () => { location.hash = '#/queue'; },
  Escape: () => view.grids?.forEach((grid) => grid.select([])),
};

function handleKey(event) {
  if (!view || event.defaultPrevented || event.target.matches('input, select')) return;
  const dialog = [...document.querySelectorAll('dialog[open]')].at(-1);
  // AltGr, which many layouts need for brackets, reports both Ctrl and Alt on Windows.
  const isBrowserShortcut = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && event.key.startsWith('Arrow'));
  const grid = view.grids?.find((candidate) => candidate.focusIndex >= 0) ?? view.grids?.[0];
  // While the next view loads, a key press must not edit the previous one.
  const isCurrent = location.hash === viewHash && view.element.isConnected;
  const scope = isCurrent ? document : document.getElementById('topbar');
  if (dialog || isBrowserShortcut) {
    dispatchShortcut(event, dialog ?? scope);
  } else if (event.key in NAVIGATION_KEYS) {
    event.preventDefault();
    NAVIGATION_KEYS[event.key]();
  } else if (grid?.handleKey(event)) {
    event.preventDefault();
  } else {
    dispatchShortcut(event, scope);
  }
}

function showError(error) {
  const popover = document.getElementById('error');
  popover.textContent = error.message;
  popover.showPopover();
}

const [undoButton, exportButton, helpButton, reclusterButton] = createButtons([
  { label: 'Undo', key: 'z', isEnabled: () => store.summary.undo_description, run: () => postAction('undo') },
  { label: 'Update CSV and report', run: () => postAction('export') },
  { label: 'Shortcuts', key: '?', run: showShortcuts },
  { label: 'Sort again', key: 't', style: 'primary', run: () => postAction('recluster') },
]);
document.getElementById('global-commands').append(helpButton, exportButton, undoButton, reclusterButton);

filterInput.oninput = () => renderSidebar(false);
filterInput.onkeydown = (event) => {
  if (event.key === 'Enter') categoryList.element.firstElementChild?.click();
  if (['Enter', 'Escape'].includes(event.key)) filterInput.blur();
};
addEventListener('unhandledrejection', (event) => showError(event.reason));
addEventListener('keydown', () => document.getElementById('error').hidePopover(), { capture: true });
addEventListener('keydown', handleKey);
addEventListener('focusin', updateButtons);
addEventListener('hashchange', () => renderPage());
setChangeListener(renderPage);

fetchJson('state').then(setState).then(() => renderPage()).finally(() => setBusy(false));
