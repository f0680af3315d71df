// Formatting of messages, numbers and times in the interface language.

import { state } from "../state/store.js";
import { MESSAGES } from "./messages.js";

const numberFormats = new Map(); // cached, since Intl.NumberFormat is slow to construct

/** Return the message for `key`, with each `{name}` placeholder filled from `values`. */
export function translate(key, values = {}) {
  const text = (MESSAGES[key] ?? MESSAGES.failed)[Number(state.language === "en")];
  return text.replace(/\{(\w+)\}/g, (_, name) =>
    typeof values[name] === "number" ? formatNumber(values[name]) : values[name],
  );
}

export function formatNumber(value, options = {}) {
  const key = state.language + JSON.stringify(options);
  if (!numberFormats.has(key)) numberFormats.set(key, new Intl.NumberFormat(state.language, options));
  return numberFormats.get(key).format(value);
}

/** Parse a number in Latin, Persian or Arabic-Indic digits, with any of their decimal separators. */
export const parseNumber = (text) =>
  Number(text.replace(/[۰-۹٠-٩]/g, (digit) => digit.codePointAt(0) % 16).replace(/[٫/,]/, "."));

export const formatDate = (timestamp) =>
  new Date(timestamp).toLocaleString(state.language, { dateStyle: "medium", timeStyle: "short" });

export function formatClock(seconds) {
  const [hours, minutes, wholeSeconds] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const parts = hours ? [hours, minutes, wholeSeconds] : [minutes, wholeSeconds];
  return parts.map((part, index) => formatNumber(part, { minimumIntegerDigits: index ? 2 : 1 })).join(":");
}

/** Like `formatClock`, with hundredths of a second. */
export function formatPreciseClock(seconds) {
  const hundredths = Math.round(100 * seconds);
  const fraction = formatNumber((hundredths % 100) / 100, { minimumFractionDigits: 2 });
  return formatClock(Math.floor(hundredths / 100)) + fraction.slice(1);
}

/** Describe the stage and progress of a job or a recording. */
export function describeActivity({ stage, progress, seconds, isInOtherTab }) {
  const amount =
    progress !== undefined
      ? formatNumber(progress, { style: "percent" })
      : stage === "listening"
        ? formatClock(seconds)
        : "";
  return [translate(stage), amount, isInOtherTab && translate("inOtherTab")].filter(Boolean).join(" ");
}
