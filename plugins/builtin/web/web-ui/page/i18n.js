// The page's words, in the browser's language.
//
// English is written in the code, and is the key of each dictionary in `locales/`. Give `t` and `plural` literals in
// double quotes, so that `check-locales.js` finds them. Both also work at the top level of a module.

/** The first of the browser's languages that the page has. Tests also import this in Node, which has no list. */
export const language = globalThis.navigator?.languages?.find((tag) => /^(en|zh)\b/i.test(tag)) ?? "en";

export const isChinese = /^zh/i.test(language);

const dictionaries = isChinese ? await Promise.all([import("./locales/zh/shell.js"), import("./locales/zh/chat.js")]) : [];
/** @type {Map<string, string>} */
const translations = new Map(dictionaries.flatMap((dictionary) => Object.entries(dictionary.default)));

/**
 * `english` in the browser's language, with each `{name}` replaced by its value.
 * @param {string} english @param {Dictionary<unknown>} [values]
 */
export function t(english, values = {}) {
  const text = translations.get(english) ?? english;
  return text.replace(/\{(\w+)\}/g, (placeholder, name) => (Object.hasOwn(values, name) ? String(values[name]) : placeholder));
}

/**
 * Words for a number of things, which is `{count}` in them. Chinese has one form, so only `other` is translated.
 * @param {number} count @param {string} one @param {string} other @param {Dictionary<unknown>} [values]
 */
export function plural(count, one, other, values = {}) {
  const english = count === 1 && !isChinese ? one : other;
  return t(english, { ...values, count: count.toLocaleString("en") });
}
