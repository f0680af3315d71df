// Gap marks for the downloads that are built without the server, as fa_eg2/formats/gaps.py writes them.

const DESCRIPTIONS = {
  foreign_speech: "گفتار به زبان دیگر",
  unmatched_speech: "گفتار خارج از متن",
  damaged_audio: "صدای خراب",
};

/** Format `01:23`, or `1:01:23` from one hour on. */
export function formatTimestamp(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  return (hours ? `${hours}:` : "") + [minutes, rest].map((part) => String(part).padStart(2, "0")).join(":");
}

/** Split a transcript at its gaps. Each part of the result is an array of segments, or a gap's mark. */
export function splitAtGaps(transcript) {
  const pendingGaps = findGaps(transcript);
  const parts = [[]];
  for (const segment of transcript.segments) {
    let current;
    for (const word of segment.words) {
      while (pendingGaps[0]?.start < word.start) {
        parts.push(pendingGaps.shift().mark, []);
        current = undefined;
      }
      if (!current) parts.at(-1).push((current = { ...segment, words: [] }));
      current.words.push(word);
    }
  }
  return [...parts, ...pendingGaps.map((gap) => gap.mark)].filter((part) => part.length);
}

function findGaps(transcript) {
  const gaps = Object.entries(DESCRIPTIONS).flatMap(([field, description]) =>
    (transcript[field] ?? []).map(({ start, end }) => {
      const [from, to] = [start, end].map(formatTimestamp);
      return { start, end, mark: `[${description}، ${from === to ? `در ${from}` : `از ${from} تا ${to}`}]` };
    }),
  );
  if (transcript.error && !transcript.damaged_audio?.length) {
    const ends = [...gaps, ...transcript.segments.map((segment) => segment.words.at(-1))];
    const start = ends.reduce((latest, { end }) => Math.max(latest, end), 0);
    gaps.push({ start, mark: `[رونوشت ناتمام، از ${formatTimestamp(start)} به بعد]` });
  }
  return gaps.sort((first, second) => first.start - second.start);
}
