// DOM helpers shared by the views.

import { translate } from "../i18n/localize.js";
import { createIcon } from "./icons.js";

export const $ = (id) => document.getElementById(id);

export const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Set the icons, texts and labels under `scope` in the interface language. */
export function localizeElement(scope) {
  const forEachAttribute = (name, fill) =>
    scope.querySelectorAll(`[data-${name}]`).forEach((node) => fill(node, node.dataset[name]));
  forEachAttribute("text", (node, key) => (node.textContent = translate(key)));
  forEachAttribute("icon", (node, name) => node.querySelector("svg") ?? node.prepend(createIcon(name)));
  forEachAttribute("hint", (node, key) => (node.title = translate(key)));
  forEachAttribute("label", (node, key) => {
    node.setAttribute("aria-label", translate(key));
    if (node.matches("button, select")) node.title = translate(key);
    if (node.matches("input")) node.placeholder = translate(key);
  });
  return scope;
}

export const cloneTemplate = (name) =>
  localizeElement(document.importNode($(`${name}-template`).content.firstElementChild, true));

/** Unchanged text is not rewritten, so that screen readers do not announce it again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Unlike `disabled`, `aria-disabled` lets a button keep the focus. focus.js blocks its clicks. */
export const setEnabled = (button, isEnabled) => button.setAttribute("aria-disabled", !isEnabled);

/** Set the children of `parent` to `nodes`. Nodes already in order are not moved, so they keep the focus. */
export function setChildren(parent, nodes) {
  const keptNodes = new Set(nodes);
  for (const child of [...parent.children]) if (!keptNodes.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}

/** Return a function that draws items as the children of `parent`, reusing one node per key. */
export function createKeyedList(parent, getKey, create, draw) {
  let nodes = new Map();
  return (items) => {
    nodes = new Map(items.map((item) => [getKey(item), nodes.get(getKey(item)) ?? create(item)]));
    setChildren(parent, [...nodes.values()]);
    for (const item of items) draw(nodes.get(getKey(item)), item);
  };
}

/** Return a function that calls `draw` with the values of `read()` when any of them has changed. */
export function drawOnChange(read, draw) {
  let previousValues;
  return () => {
    const values = read();
    if (!previousValues || values.some((value, index) => value !== previousValues[index]))
      draw(...(previousValues = values));
  };
}

/** Make `button` open the file picker of `input`, and pass the selected files to `onFiles`. */
export function bindFilePicker(button, input, onFiles) {
  button.onclick = () => input.click();
  input.onchange = () => {
    onFiles([...input.files]);
    input.value = "";
  };
}
