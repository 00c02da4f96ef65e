// A call's arguments, as they really are.

import { html } from "../ui.js";

/** Characters that are unseen or reorder text are spelt out. @param {unknown} value */
export const plain = (value) =>
  (typeof value === "string" ? value : JSON.stringify(value, null, 2)).replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);

/** @param {unknown} given */
export const argumentList = (given) =>
  html`<dl class="arguments">${Object.entries(given && typeof given === "object" ? given : { given }).map(([name, value]) => html`<dt>${plain(name)}</dt><dd>${plain(value)}</dd>`)}</dl>`;
