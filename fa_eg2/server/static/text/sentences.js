// Conversion between stored records and the sentences that the user sees.
//
// A record is one segment from the recognizer. Its index and `words` never change, so jobs and other tabs can
// refer to it while the user edits. It is displayed as one sentence, unless it has `parts`: the zero or more
// sentences that replace it after a split, a join, or a change of speaker or cue time.

const cache = new WeakMap();

export const getParts = (record) => record.parts ?? [record];

/** Return the sentences of `records` in time order. */
export const listSentences = (records) => flattenRecords(records).sentences;

/** Return the {recordIndex, partIndex} of each sentence of `listSentences(records)`. */
export const listSources = (records) => flattenRecords(records).sources;

export const isEdited = ({ typed, checked, parts }) =>
  Boolean(typed !== undefined || checked?.length || parts);

/** Return the record fields {typed, checked, parts} that make `record` display as `sentences`. */
export function toEditFields(record, sentences) {
  const [{ typed, checked, ...fields } = {}] = sentences;
  const original = { ...record, typed: undefined, checked: undefined, parts: undefined };
  const needsParts = sentences.length !== 1 || !hasEqualFields(fields, original);
  return needsParts
    ? { typed: undefined, checked: undefined, parts: sentences }
    : { typed, checked, parts: undefined };
}

/** Compare two objects' fields as JSON, treating an undefined field as a missing one. */
export const hasEqualFields = (a, b) =>
  Object.keys({ ...a, ...b }).every((key) => JSON.stringify(a[key]) === JSON.stringify(b[key]));

function flattenRecords(records) {
  if (cache.has(records)) return cache.get(records);
  const sources = records.flatMap((record, recordIndex) =>
    getParts(record).map((sentence, partIndex) => ({ sentence, recordIndex, partIndex })),
  );
  // Two speakers can overlap, so the second half of a split sentence can start after the next record.
  if (records.some((record) => record.parts))
    sources.sort((a, b) => a.sentence.words[0].start - b.sentence.words[0].start);
  cache.set(records, { sources, sentences: sources.map(({ sentence }) => sentence) });
  return cache.get(records);
}
