// Grouping sentences into paragraphs, by the rule that fa_eg2/formats/paragraphs.py uses for documents.

const LONG_PAUSE_SECONDS = 2;
const [TARGET_WORDS, MAX_WORDS] = [50, 150]; // between these, the pause threshold decreases to zero

/** Return each paragraph's sentence indices. It counts recognized words, so typing moves no break. */
export function groupParagraphs(sentences) {
  const groups = [];
  let wordCount = 0;
  sentences.forEach(({ words, speaker }, index) => {
    const previous = sentences[index - 1];
    const minPause = LONG_PAUSE_SECONDS * Math.min((MAX_WORDS - wordCount) / (MAX_WORDS - TARGET_WORDS), 1);
    if (!previous || speaker !== previous.speaker || words[0].start - previous.words.at(-1).end >= minPause) {
      groups.push([]);
      wordCount = 0;
    }
    groups.at(-1).push(index);
    wordCount += words.length;
  });
  return groups;
}
