// A right-to-left textarea that maintains direction marks as the user types, and hides them from its caller.

import { addDirectionMarks, removeDirectionMarks, toMarkedOffset } from "../text/direction.js";

/** Return {getText, setText, getCaret, setCaret}, whose texts and offsets exclude marks. `onInput` gets the text. */
export function createDirectedField(textarea, onInput) {
  let isRewriting = false;
  let previousText = "";

  const getText = () => removeDirectionMarks(textarea.value);
  const getCaret = () => removeDirectionMarks(textarea.value.slice(0, textarea.selectionStart)).length;

  function setText(text) {
    previousText = text;
    textarea.value = addDirectionMarks(text);
  }

  function setCaret(offset) {
    const markedOffset = toMarkedOffset(textarea.value, offset);
    textarea.setSelectionRange(markedOffset, markedOffset);
  }

  function rewrite(text, caret) {
    const markedText = addDirectionMarks(text);
    if (markedText === textarea.value) return;
    // Unlike an assignment to `value`, `execCommand` preserves the field's undo history.
    isRewriting = true;
    textarea.select();
    if (document.activeElement === textarea) document.execCommand("insertText", false, markedText);
    if (textarea.value !== markedText) textarea.value = markedText;
    isRewriting = false;
    setCaret(caret);
  }

  function handleInput({ inputType = "", isComposing }) {
    if (isRewriting) return;
    let [text, caret] = [getText(), getCaret()];
    // A Backspace or Delete that removed only a mark applies to the adjacent character.
    if (text === previousText && /^deleteContent(Back|For)ward$/.test(inputType)) {
      const [before, after] = [[...text.slice(0, caret)], [...text.slice(caret)]];
      if (inputType === "deleteContentBackward") before.pop();
      else after.shift();
      [text, caret] = [[...before, ...after].join(""), before.join("").length];
    }
    if (!isComposing && !inputType.startsWith("history")) rewrite(text, caret);
    previousText = text;
    onInput(text);
  }

  textarea.addEventListener("input", handleInput);
  textarea.addEventListener("compositionend", () => handleInput({}));
  return { getText, setText, getCaret, setCaret };
}
