// The tokens of an uncased BERT, since the page uses no package.

const MOST_TOKENS = 256;
const LONGEST_WORD = 100;
// Each of these is a word of its own: punctuation, ASCII's symbols, and Chinese characters.
const ALONE = String.raw`\p{P}$+<=>^\x60|~\p{Unified_Ideograph}`;
const WORD = new RegExp(String.raw`[${ALONE}]|[^${ALONE}\s]+`, "gu");

// The longest piece first, or null if the word cannot be spelled.
function piecesOf(word, vocabulary) {
  const letters = [...word];
  if (letters.length > LONGEST_WORD) return null;
  const ids = [];
  for (let start = 0, end = letters.length; start < letters.length; ) {
    const piece = (start > 0 ? "##" : "") + letters.slice(start, end).join("");
    if (vocabulary.has(piece)) {
      ids.push(vocabulary.get(piece));
      [start, end] = [end, letters.length];
    } else if (--end === start) {
      return null;
    }
  }
  return ids;
}

/** `vocabulary` is a Map from pieces to their numbers. A long text is cut short. */
export function tokenize(text, vocabulary) {
  const plain = text.normalize("NFD").replace(/\p{Mn}|(?![\t\n\r])\p{C}/gu, "").toLowerCase();
  const ids = (plain.match(WORD) ?? []).flatMap(
    (word) => piecesOf(word, vocabulary) ?? vocabulary.get("[UNK]"),
  );
  return [vocabulary.get("[CLS]"), ...ids.slice(0, MOST_TOKENS - 2), vocabulary.get("[SEP]")];
}
