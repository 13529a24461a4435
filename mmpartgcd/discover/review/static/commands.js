// A command is {label, key, run, isEnabled?, style?}. One definition yields both its button and its shortcut.

import { createElement } from './dom.js';
import { store } from './store.js';

const commandByButton = new WeakMap();
const KEY_ALIASES = { delete: 'd', backspace: 'd' };

/** Commands are ignored while an edit is in flight, because they would apply to a stale view. */
export function runCommand(command) {
  if (!store.isBusy && (command.isEnabled?.() ?? true)) command.run();
}

export function createButton(command, ...children) {
  const button = createElement(
    `button.${command.style ?? 'plain'}`,
    { type: 'button', onclick: () => runCommand(command) },
    ...(children.length ? children : [command.label]),
    command.key && createElement('kbd', { 'aria-hidden': true }, command.key.toUpperCase()),
  );
  // A click must not take the focus from the grid's current tile.
  button.onmousedown = (event) => event.preventDefault();
  if (command.key) button.ariaKeyShortcuts = command.key;
  commandByButton.set(button, command);
  return button;
}

export const createButtons = (commands) => commands.map((command) => createButton(command));

export function updateButtons() {
  for (const button of document.querySelectorAll('button')) {
    const isEnabled = commandByButton.get(button)?.isEnabled;
    if (isEnabled) button.disabled = !isEnabled();
  }
}

/** Run the command of the button in `scope` whose shortcut matches the key press. */
export function dispatchShortcut(event, scope) {
  const key = KEY_ALIASES[event.key.toLowerCase()] ?? event.key.toLowerCase();
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.repeat || (isModified && (event.shiftKey || !['a', 'z'].includes(key)))) return;
  const button = [...scope.querySelectorAll('button')].find((candidate) => candidate.ariaKeyShortcuts === key);
  if (!button) return;
  event.preventDefault();
  runCommand(commandByButton.get(button));
}
