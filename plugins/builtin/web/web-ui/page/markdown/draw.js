// Tokens as elements. No text is parsed as HTML, and an image becomes a link, so that nothing is fetched.

import { t } from "../i18n.js";
import { html, lazyModule, useMemo, useState } from "../ui.js";

const useHighlighter = lazyModule(() => import("./highlight.js"));
const useMaths = lazyModule(() => import("./maths.js"));

const MAX_DEPTH = 40;
/** The most code that is highlighted. A block that still grows is highlighted again with each piece. */
const MAX_HIGHLIGHTED = { finished: 100_000, growing: 5000 };
const ENTITY = /&(?:#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,31});/gi;

const onlyEntity = { createHTML: (/** @type {string} */ text) => text.match(ENTITY)?.[0] ?? "" };
const entityPolicy = Reflect.get(globalThis, "trustedTypes")?.createPolicy("entity", onlyEntity) ?? onlyEntity;
const decoder = document.createElement("textarea");

/** The browser knows the names of the character references. @param {string} text */
function decode(text) {
  return text.replace(ENTITY, (entity) => {
    decoder.innerHTML = entityPolicy.createHTML(entity);
    // It also reads `&nothing;` as `&not` and more text.
    return [...decoder.textContent].length > 2 ? entity : decoder.textContent;
  });
}

/** @param {string} address @param {unknown} content */
function link(address, content) {
  const href = /^(?:https?|mailto):/i.test(address) ? address : undefined;
  return html`<a href=${href} title=${href} target="_blank" rel="noreferrer">${content}</a>`;
}

/** @param {{text: string, language: string, isGrowing: boolean}} props */
function Code({ text, language, isGrowing }) {
  const isPlain = ["", "text", "txt", "plaintext"].includes(language) || text.length > MAX_HIGHLIGHTED[isGrowing ? "growing" : "finished"];
  const highlighter = useHighlighter(!isPlain);
  const code = useMemo(() => (highlighter && !isPlain ? highlighter.highlight(text, language) : text), [highlighter, isPlain, text, language]);
  const [copied, setCopied] = useState(/** @type {string | null} */ (null));
  const copy = () => navigator.clipboard.writeText(`${text}\n`).then(() => setCopied(text));
  return html`<pre><div>${language}<button onClick=${copy}>${copied === text ? t("Copied") : t("Copy")}</button></div><code tabindex="0">${code}</code></pre>`;
}

/** @param {{token: {raw: string, text: string, display: boolean}}} props */
function Maths({ token: { raw, text, display } }) {
  const maths = useMaths();
  return html`<span class=${display ? "maths display" : "maths"}>${maths ? html`<${maths.Formula} tex=${text} display=${display} source=${raw} />` : raw}</span>`;
}

/** @param {any} token @param {(tokens: any[]) => unknown} inner */
function table({ header, rows }, inner) {
  /** @param {string} tag @param {any[]} cells */
  const row = (tag, cells) => html`<tr>${cells.map(({ align, tokens }) => html`<${tag} align=${align ?? undefined}><div>${inner(tokens)}</div><//>`)}</tr>`;
  const body = rows.map((/** @type {any[]} */ cells) => row("td", cells));
  return html`<div class="table" tabindex="0"><table><thead>${row("th", header)}</thead><tbody>${body}</tbody></table></div>`;
}

/** @param {any} token @param {boolean} isGrowing @param {number} depth @returns {unknown} */
function drawToken(token, isGrowing, depth) {
  if (depth > MAX_DEPTH) return token.raw;
  const inner = (tokens = token.tokens) => draw(tokens, isGrowing, depth + 1);
  switch (token.type) {
    case "space": case "def": return "\n";
    case "text": return token.tokens ? inner() : decode(token.raw);
    case "escape": return token.text;
    case "checkbox": return token.checked ? "☑ " : "☐ ";
    case "br": case "hr": return html`<${token.type} />`;
    case "strong": case "em": case "del": case "blockquote": return html`<${token.type}>${inner()}<//>`;
    case "paragraph": return html`<p>${inner()}</p>`;
    case "heading": return html`<${`h${token.depth}`}>${inner()}<//>`;
    case "list": return token.ordered ? html`<ol start=${token.start}>${inner(token.items)}</ol>` : html`<ul>${inner(token.items)}</ul>`;
    case "list_item": return html`<li>${inner()}</li>`;
    case "link": return token.autolink ? link(token.href, token.text) : link(decode(token.href), inner());
    case "image": return link(decode(token.href), t("Image: {name}", { name: decode(token.text || token.href) }));
    case "codespan": return html`<code>${token.text}</code>`;
    case "code": return html`<${Code} text=${token.text} language=${token.lang?.split(/[\s,]/)[0] ?? ""} isGrowing=${isGrowing} />`;
    case "maths": return html`<${Maths} token=${token} />`;
    case "table": return table(token, inner);
    default: return token.raw;
  }
}

/** @param {any[]} tokens @returns {unknown[]} */
export const draw = (tokens, isGrowing = false, depth = 0) => tokens.map((token) => drawToken(token, isGrowing, depth));
