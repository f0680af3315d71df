// Keeping keyboard focus and double clicks on the intended control while the page is redrawn.

import { $ } from "./dom.js";

const CONTROLS = "button, input, select, textarea, summary, #text";

const isVisible = (node) => node.isConnected && node.getClientRects().length > 0;

/** Run `draw`. If that hides or removes the focused control, focus a nearby one. */
export function preserveFocus(draw) {
  const focused = document.activeElement;
  const region = focused.closest("dialog, #text, aside .card");
  draw();
  if (
    focused === document.body ||
    (document.activeElement !== focused && document.activeElement !== document.body)
  )
    return;
  const nearbyControls = region?.matches("#text") ? [] : (region?.querySelectorAll(CONTROLS) ?? []);
  [focused, ...nearbyControls, $("text"), $("choose")].find(isVisible)?.focus({ preventScroll: true });
}

// A click can move another button under the pointer, so a double click's second click must not activate it.
// Clicks on buttons with `aria-disabled` are blocked too.
let firstClicked;
addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button");
    if (event.detail <= 1) firstClicked = button;
    if (!button || (button === firstClicked && button.getAttribute("aria-disabled") !== "true")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

let clickedControl;
addEventListener("pointerdown", ({ target }) => {
  if (target.closest("dialog")) return; // a closing dialog returns the focus to the control that opened it
  clickedControl = (target.closest("label")?.control ?? target).closest(
    "button, summary, [type=checkbox], #speed",
  );
});
addEventListener("keydown", ({ key, target }) => {
  if (key === "Tab" && !target.closest("dialog")) clickedControl = undefined;
});

/** Return whether `control` got the focus from a click, and not from keyboard navigation. */
export const wasFocusedByPointer = (control) => control === clickedControl;
