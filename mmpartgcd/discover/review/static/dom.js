// DOM construction. Strings always become text nodes, so user text is never parsed as HTML.

/** Create an element from `tag.class1.class2`. Hyphenated keys are attributes, and other keys are DOM properties. */
export function createElement(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes('-')) element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Return the URL of an image. `part` is null, 'all' or a part index. */
export function getImageUrl(imageId, size = 'small', part = null) {
  return `images/${imageId}/${size}.jpg${part === null ? '' : `?part=${part}`}`;
}

export function createImage(imageId, size, part) {
  return createElement('img', { loading: 'lazy', alt: '', draggable: false, src: getImageUrl(imageId, size, part) });
}

export function createSwatch(color) {
  const swatch = createElement('span.swatch');
  swatch.style.background = color;
  return swatch;
}

export function createHeading(title, subtitle, ...controls) {
  const text = createElement('div', {}, createElement('h1', {}, title), createElement('p', {}, subtitle));
  return createElement('header.heading', {}, text, createElement('div.buttons', {}, ...controls));
}

const numberFormat = new Intl.NumberFormat('en');
export const formatNumber = numberFormat.format;

export function formatCount(count, singular, plural = `${singular}s`) {
  return `${formatNumber(count)} ${count === 1 ? singular : plural}`;
}

/** Make `children` the children of `parent`. Nodes that stay are not detached, so they keep focus and decoded images. */
export function reconcileChildren(parent, children) {
  const retained = new Set(children);
  for (const child of [...parent.children]) if (!retained.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

const BATCH_SIZE = 40;

/** A list of records with ids that renders more of them as its end scrolls into view, and re-renders only changes. */
export class LazyList {
  items = [];
  #limit = BATCH_SIZE;
  #cache = new Map();
  #observer = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) this.renderThrough(this.#limit);
  }, { scrollMargin: '300px' });

  constructor(element, renderItem) {
    this.element = element;
    this.renderItem = renderItem;
  }

  setItems(items) {
    this.items = items;
    const cache = new Map();
    for (const item of items.slice(0, this.#limit)) {
      const signature = JSON.stringify(item);
      const cached = this.#cache.get(item.id);
      cache.set(item.id, cached?.signature === signature ? cached : { signature, node: this.renderItem(item) });
    }
    this.#cache = cache;
    reconcileChildren(this.element, [...cache.values()].map((entry) => entry.node));
    this.#observer.disconnect();
    if (items.length > this.#limit) this.#observer.observe(this.element.lastElementChild);
  }

  /** Ensure that the item at `index` has an element, and return it. */
  renderThrough(index) {
    if (index >= this.#limit) {
      this.#limit = index + BATCH_SIZE;
      this.setItems(this.items);
    }
    return this.element.children[index];
  }
}
