// A reply as Markdown.

import { draw } from "../markdown/draw.js";
import { lex } from "../markdown/syntax.js";
import { html, useMemo, useRef } from "../ui.js";

/** More text can still change this many of the last tokens. */
const OPEN_TOKENS = 3;

/** A live reply only grows, so its finished blocks are left alone. @param {{text: string, isLive?: boolean}} props */
export function Markdown({ text, isLive }) {
  const settled = useRef({ text: "", nodes: /** @type {unknown[]} */ ([]) }).current;
  const nodes = useMemo(() => {
    if (!isLive || !text.startsWith(settled.text)) Object.assign(settled, { text: "", nodes: [] });
    const rest = text.slice(settled.text.length);
    try {
      const tokens = lex(rest);
      const finished = isLive ? tokens.slice(0, -OPEN_TOKENS) : [];
      const raw = finished.map((token) => token.raw).join("");
      if (raw && rest.startsWith(raw)) {
        settled.nodes.push(...draw(tokens.splice(0, finished.length)));
        settled.text += raw;
      }
      return [...settled.nodes, ...draw(tokens, isLive)];
    } catch {
      // Very deep nesting overflows the parser's stack.
      return [...settled.nodes, rest];
    }
  }, [text, isLive]);
  return html`<div class="markdown">${nodes}</div>`;
}
