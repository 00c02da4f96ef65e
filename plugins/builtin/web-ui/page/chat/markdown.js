// A reply as Markdown. HTML in it stays text, and an image becomes a link, so that nothing is fetched.

import { html, useLayoutEffect, useRef } from "../ui.js";
import { Marked, Tokenizer } from "../vendor/marked.js";
import "../vendor/purify.js";

/** @param {string} text */
const escape = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

const MAX_EMPHASIS = 1000;

/** Looking for the end of each open `*` or `~` in all that follows would take quadratic time. @param {"emStrong" | "del"} rule */
const bounded = (rule) =>
  /** @this {Tokenizer} @param {string} rest @param {string} masked @param {string} [before] @returns {any} */
  function (rest, masked, before) {
    return Reflect.apply(Tokenizer.prototype[rule], this, [rest.slice(0, MAX_EMPHASIS), masked.slice(-rest.length).slice(0, MAX_EMPHASIS), before]);
  };

const marked = new Marked({
  tokenizer: { html: () => undefined, tag: () => undefined, emStrong: bounded("emStrong"), del: bounded("del") },
  renderer: {
    image: ({ href, text }) => `<a href="${escape(href)}">${escape(`Image: ${text || href}`)}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

const ALLOWED = {
  ALLOWED_TAGS: "p br hr h1 h2 h3 h4 h5 h6 blockquote ul ol li pre code em strong del a table thead tbody tr th td".split(" "),
  ALLOWED_ATTR: ["href", "title", "class", "start", "align"],
  ADD_URI_SAFE_ATTR: ["start", "align"],
  ALLOWED_URI_REGEXP: /^(?:https?|mailto):/i,
  RETURN_DOM_FRAGMENT: /** @type {const} */ (true),
};

/** @param {import("../vendor/marked.js").Token[]} tokens */
function toNodes(tokens) {
  const nodes = DOMPurify.sanitize(marked.parser(tokens), ALLOWED) ?? new DocumentFragment();
  for (const link of nodes.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer", title: link.href });
  for (const code of nodes.querySelectorAll("pre > code")) {
    const [bar, copy] = [document.createElement("div"), document.createElement("button")];
    copy.textContent = "Copy";
    copy.addEventListener("click", () => navigator.clipboard.writeText(code.textContent).then(() => (copy.textContent = "Copied")));
    bar.append(code.className.replace("language-", ""), copy);
    code.before(bar);
  }
  return nodes;
}

/** A live reply only grows, so its finished blocks are left alone. @param {{text: string, isLive?: boolean}} props */
export function Markdown({ text, isLive }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  const settled = useRef({ text: "", nodes: 0 }).current;
  useLayoutEffect(() => {
    const root = /** @type {HTMLElement} */ (element.current);
    if (!text.startsWith(settled.text)) Object.assign(settled, { text: "", nodes: 0 });
    while (root.childNodes.length > settled.nodes) root.lastChild?.remove();
    const rest = text.slice(settled.text.length);
    try {
      const tokens = marked.lexer(rest);
      const finished = isLive ? tokens.slice(0, -3) : [];
      const raw = finished.map((token) => token.raw).join("");
      if (raw && rest.startsWith(raw)) {
        root.append(toNodes(tokens.splice(0, finished.length)));
        Object.assign(settled, { text: settled.text + raw, nodes: root.childNodes.length });
      }
      root.append(toNodes(tokens));
    } catch {
      // Very deep nesting overflows the parser's stack.
      root.append(rest);
    }
  }, [text]);
  return html`<div class="markdown" ref=${element} />`;
}
