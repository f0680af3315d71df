// Keeping left-to-right terms such as "C++", ".NET", "-5" and "0912 345 6789" in order in Persian text.
// The rules are those of fa_eg2/formats/bidi.py, which explains them, so that the page matches its downloads.

const [LEFT_TO_RIGHT_MARK, RIGHT_TO_LEFT_MARK] = ["\u200e", "\u200f"];

const { raw } = String;
const LATIN = "A-Za-zÀ-ÖØ-öø-ɏ";
const WORD_START = raw`(?<![^\s(\[«"“‹،؛])`;
const TERM =
  raw`(?:${WORD_START}(?:[-+.#@$/\\_~]{1,3}|[-+]?[0-9]{1,20}[-./]))?(?<![0-9])[0-9]*[${LATIN}]` +
  raw`(?:[ -~${LATIN}]*[${LATIN}0-9])?(?:\(\)|[+#*%/]+)?`;
const SIGN = `${WORD_START}[-+−±]`;
const DIGIT_GROUP = raw`(?:[-. \xa0]\d{2,10}(?!\d|[/:٫٬]\d))`;
const PHONE_NUMBER =
  raw`(?:${WORD_START}\+\d{1,5}(?: ?\(\d{1,4}\))?|\((?:\+|[0۰٠])\d{1,4}\)|(?<!\d|[/:.,٫٬])[0۰٠]\d{1,4})` +
  raw`${DIGIT_GROUP}{1,6}|(?<!\d)\d{3,4}(?: \d{3,4}){1,4} \d{4}(?!\d)`;
const SEPARATED_NUMBER = raw`\d+(?:[/:.,٫٬]\d+)+`;
const NUMBER = raw`(?:${SIGN})?(?<!\d)(?:\d+(?:-\d+){2,}|${SEPARATED_NUMBER})|${SIGN}\d+`;

/** Compile `source` with `\d` matching the digits of every script, as it does in Python. */
const compile = (source, flags = "") => new RegExp(source.replaceAll("\\d", "\\p{Nd}"), `u${flags}`);
const LEFT_TO_RIGHT_RUN = compile(`${TERM}|${PHONE_NUMBER}|${NUMBER}`, "g");
const ORDERED_START = compile(`^(?:[${LATIN}]|${SEPARATED_NUMBER}$)`);

/** Return `text` with invisible marks that keep its left-to-right runs in order. Marks are never stored. */
export function addDirectionMarks(text) {
  let [result, offset] = ["", 0];
  for (const { 0: run, index: start } of text.matchAll(LEFT_TO_RIGHT_RUN)) {
    const closesParenthesis = text[start + run.length] === ")" && run.lastIndexOf("(") > run.lastIndexOf(")");
    if (start > offset) result += markRightToLeft(text.slice(offset, start), offset > 0);
    offset = start + run.length + Number(closesParenthesis);
    result += markLeftToRight(text.slice(start, offset));
  }
  const suffix = text.slice(offset);
  return result + markRightToLeft(suffix, offset > 0 && /\p{Nd}/u.test(suffix));
}

/** Like `addDirectionMarks`, for the `texts` of consecutive words, since a run can span several words. */
export function addDirectionMarksToWords(texts) {
  const pieces = addDirectionMarks(texts.join(" ")).split(" ");
  return texts.map((text) => pieces.splice(0, text.split(" ").length).join(" "));
}

/** Like `addDirectionMarks`, for a name in a `bdi` element, which needs none if it is laid out left to right. */
export const addDirectionMarksToName = (name) =>
  /^\P{L}*\p{Script=Arabic}/u.test(name) ? addDirectionMarks(name) : name;

export const removeDirectionMarks = (text) => text.replace(/[\u200e\u200f]/g, "");

/** Return the offset in `markedText` that follows its first `offset` characters other than direction marks. */
export function toMarkedOffset(markedText, offset) {
  let markedOffset = 0;
  for (let count = 0; count < offset && markedOffset < markedText.length; markedOffset++)
    count += removeDirectionMarks(markedText[markedOffset]).length;
  return markedOffset;
}

function markLeftToRight(run) {
  if (!ORDERED_START.test(run))
    run = LEFT_TO_RIGHT_MARK + run.replace(/[٠-٩]+/g, `${LEFT_TO_RIGHT_MARK}$&${LEFT_TO_RIGHT_MARK}`);
  return /[\p{L}\p{N}\u200e]$/u.test(run) ? run : run + LEFT_TO_RIGHT_MARK;
}

const markRightToLeft = (run, followsRun) =>
  followsRun && !/^\P{N}*?\p{L}/u.test(run) ? RIGHT_TO_LEFT_MARK + run : run;
