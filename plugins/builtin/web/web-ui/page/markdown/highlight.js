// Code in colours.

import { html } from "../ui.js";
import hljs from "../vendor/highlight.js";

/** The highlighter writes nothing but spans, and text with these escapes. @type {Dictionary<string>} */
const ESCAPES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };
const PIECE = /<span class="([^"]*)">|(<\/span>)|[^<]+/g;

/** @param {string} code @param {string} language @returns {unknown} */
export function highlight(code, language) {
  if (!hljs.getLanguage(language)) return code;
  /** The spans that are open, outermost first. */
  const open = [{ name: "", children: /** @type {unknown[]} */ ([]) }];
  for (const [piece, name, end] of hljs.highlight(code, { language }).value.matchAll(PIECE)) {
    if (name !== undefined) {
      open.push({ name, children: [] });
      continue;
    }
    const span = end && open.pop();
    const child = span ? html`<span class=${span.name}>${span.children}</span>` : piece.replace(/&[#\w]+;/g, (escape) => ESCAPES[escape]);
    open[open.length - 1].children.push(child);
  }
  return open[0].children;
}
