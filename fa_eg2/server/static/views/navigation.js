// In a narrow window the transcript has its own history entry, so the browser's Back button returns to the list.

import { state, updateState } from "../state/store.js";

const narrowWindow = matchMedia("(max-width: 48rem)"); // as in styles/layout.css
let isGoingBack = false; // `history.back()` is asynchronous

const isOnTextEntry = () => history.state?.screen === "text";

addEventListener("popstate", () => {
  if (isGoingBack || narrowWindow.matches) history.replaceState(history.state, "", `#${state.openId ?? ""}`);
  if (!isGoingBack) document.querySelector("dialog[open]")?.close();
  updateState(isGoingBack ? {} : { screen: isOnTextEntry() && state.openId ? "text" : "files" });
  isGoingBack = false;
});
narrowWindow.onchange = () => updateState({});

let previousScreen;

export function draw() {
  // After a reload on the transcript's entry, `state.screen` is "files" until the transcript has loaded.
  const hasLeftText = previousScreen === "text" && state.screen === "files";
  previousScreen = state.screen;
  if (isGoingBack) return;
  if (state.screen === "text" && narrowWindow.matches && !isOnTextEntry())
    history.pushState({ screen: "text" }, "");
  if (hasLeftText && isOnTextEntry()) {
    isGoingBack = true;
    history.back();
  }
}
