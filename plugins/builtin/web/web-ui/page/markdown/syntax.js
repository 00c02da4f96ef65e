// GitHub's Markdown, with maths, without HTML, and with rules that suit text which has no spaces.

import { Lexer, Marked, Tokenizer } from "../vendor/marked.js";

const CJK_LETTER = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}`;
const CJK_MARK = String.raw`\u3000-\u303f\uff00-\uff65—…“”‘’`;
const CJK = `[${CJK_LETTER}${CJK_MARK}]`;
const IS_CJK = new RegExp(CJK, "u");
/** Punctuation before a run of delimiters, with CJK on either side of the run. */
const BEFORE_DELIMITER = new RegExp(String.raw`[${CJK_MARK}](?=[*~])|(?![*~_])[\p{P}\p{S}](?=[*~]{1,6}${CJK})`, "gu");
/** A bare address ends at the sentence's next mark, and at words that do not start a part of it, as in `/wiki/北京`. */
const ADDRESS_END = new RegExp(`[${CJK_MARK}]|(?<=[A-Za-z0-9,.;:!)])[${CJK_LETTER}]`, "u");

const DISPLAY_MATHS = /^ {0,3}(?:\$\$((?:[^$]|\\\$){1,4000}?)\$\$|\\\[((?:(?!\\\])[^]){1,4000})\\\]) *(?:\n|$)/;
/** Single dollars hug their formula, and no letter or digit follows: `$5 or $10` and `$HOME/$USER` are text. */
const INLINE_MATHS = /^(?:\$\$([^$`]{1,4000})\$\$|\\\[([^`]{1,4000}?)\\\]|\\\(([^`]{1,1000}?)\\\)|\$(?!\s)([^$`\n]{1,1000})(?<![\s\\])\$(?![\w{(]))/;

/** Looking for the end of each open `*` or `~` in all that follows would take quadratic time. */
const MAX_EMPHASIS = 1000;

/**
 * Emphasis next to punctuation needs a space on its other side, which Chinese does not write. So beside CJK, an opening
 * delimiter counts as the start of the line, and the punctuation before a closing one is masked as a letter.
 * @param {Tokenizer} tokenizer @param {"emStrong" | "del"} rule @param {string} rest @param {string} masked @returns {any}
 */
function emphasis(tokenizer, rule, rest, masked, before = "") {
  const inside = /^[*~]{1,6}(.)/u.exec(rest)?.[1];
  const opensFreely = inside && before !== rest[0] && IS_CJK.test(before + inside);
  const near = [rest.slice(0, MAX_EMPHASIS), masked.slice(-rest.length).slice(0, MAX_EMPHASIS)];
  return Reflect.apply(Tokenizer.prototype[rule], tokenizer, [...near, opensFreely ? "" : before]);
}

/** @param {string} rest */
function inlineMaths(rest) {
  const [raw, double, square, round, single] = INLINE_MATHS.exec(rest) ?? [];
  // `\[1\]` is how Markdown escapes brackets, and `5$，或 8$` is two prices.
  const isText = (square && !/[\\^_=+]/.test(square)) || (single && IS_CJK.test(single) && !single.includes("\\"));
  if (raw && !isText) return { type: "maths", raw, text: double ?? square ?? round ?? single, display: Boolean(double ?? square) };
  return undefined;
}

/** A paragraph ends before a formula on lines of its own, whose `-` or `=` would be taken for Markdown. @param {string} rest */
const textBeforeMaths = (rest) => /^.*(?:\n.+){0,20}?(?=\n(?:\$\$|\\\[) *\n)/.exec(rest)?.[0].length;

/** @param {string} rest */
function displayMaths(rest) {
  const [raw, dollars, brackets] = DISPLAY_MATHS.exec(rest) ?? [];
  return raw ? { type: "maths", raw, text: dollars ?? brackets, display: true } : undefined;
}

const { defaults } = new Marked({
  extensions: [
    { name: "maths", level: "block", tokenizer: displayMaths, start: textBeforeMaths },
    { name: "maths", level: "inline", tokenizer: inlineMaths, start: (rest) => rest.indexOf("$") },
  ],
  hooks: { emStrongMask: (masked) => masked.replace(BEFORE_DELIMITER, (mark) => "a".repeat(mark.length)) },
  tokenizer: {
    html: () => undefined,
    tag: () => undefined,
    emStrong(rest, masked, before) {
      return emphasis(this, "emStrong", rest, masked, before);
    },
    lheading(rest) {
      const heading = Tokenizer.prototype.lheading.call(this, rest);
      return heading && textBeforeMaths(heading.raw) === undefined ? heading : undefined;
    },
    // A single tilde is a range, as in `3~5℃`.
    del(rest, masked, before) {
      return rest.startsWith("~~") ? emphasis(this, "del", rest, masked, before) : undefined;
    },
    url(rest) {
      const link = Tokenizer.prototype.url.call(this, rest);
      const end = link?.raw.search(ADDRESS_END) ?? -1;
      return end < 0 ? link : Tokenizer.prototype.url.call(this, rest.slice(0, end));
    },
  },
});

/** @param {string} text */
export const lex = (text) => Lexer.lex(text, defaults);
