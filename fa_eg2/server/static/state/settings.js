// User settings, stored in localStorage and shared by all tabs.

import { state, updateState } from "./store.js";

// Setting name → localStorage key. The key "language" holds the interface language, as in storage version 1.
const STORAGE_KEYS = {
  hotwords: "hotwords",
  numbers: "numbers",
  punctuation: "punctuation",
  speakers: "speakers",
  language: "spoken",
  accurate: "accurate",
};

// These are named as the fields of /export, and stored under those names.
const EXPORT_SETTINGS = ["max_line_width", "max_line_count", "max_cue_seconds", "min_cue_gap", "highlight"];

/** localStorage throws when it is full or disabled. The value then lasts only until the tab closes. */
export function writePreference(key, value) {
  try {
    localStorage.setItem(key, value);
  } catch {}
}

export function readPreference(key) {
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

export function loadSettings() {
  const stored = Object.entries(STORAGE_KEYS).map(([name, key]) => [name, readPreference(key)]);
  updateState({
    settings: Object.fromEntries(stored.filter(([, value]) => value !== null)),
    exportSettings: Object.fromEntries(EXPORT_SETTINGS.map((name) => [name, readPreference(name) ?? ""])),
    language: readPreference("language") === "en" ? "en" : "fa",
  });
}

export function setSetting(name, value) {
  writePreference(STORAGE_KEYS[name], value);
  updateState({ settings: { ...state.settings, [name]: value } });
}

/** `value` is text as the user typed it. An empty one selects the server's default. */
export function setExportSetting(name, value) {
  writePreference(name, value);
  updateState({ exportSettings: { ...state.exportSettings, [name]: value } });
}

export function setLanguage(language) {
  writePreference("language", language);
  updateState({ language });
}

/** Return a setting as a string: the user's value, or else the server's default. */
export const getSetting = (name) => state.settings[name] ?? String(state.server.info?.defaults[name] ?? "");

/** Return the settings as request fields. A `live` stream is mono, so it is diarized by voice. */
export function buildRequestFields({ live = false } = {}) {
  const { hotwords = "", accurate, ...fields } = state.settings;
  if (!live && state.server.info?.can_use_accurate) fields.accurate = accurate;
  const byChannel = fields.speakers === "channels" && { speakers: "auto", ...(!live && { channel: "each" }) };
  return { ...fields, ...byChannel, hotwords: [hotwords] };
}
