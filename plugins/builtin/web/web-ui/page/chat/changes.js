// The body of a diff card. The host has compared the texts.

import { plural, t } from "../i18n.js";
import { html, useMemo, useState } from "../ui.js";

const LINES_AT_ONCE = 1000;
/** @type {Dictionary<string>} */
const TAGS = { "+": "ins", "-": "del", " ": "span" };

/** @typedef {{sign: string, text: string, number?: number, follows?: boolean}} Line `follows` says that a gap comes before it. */

/** A line has its number in the new text, or if it was removed, in the old. @param {Hunk} hunk @param {[number, number]} [start] @returns {Line[]} */
function linesOf({ after, lines }, start) {
  let [old, now] = start ? [start[0] + after[0], start[1] + after[1]] : [];
  return lines.map((line, index) => {
    const sign = line[0];
    const number = sign === "-" ? old : now;
    if (old && sign !== "+") old++;
    if (now && sign !== "-") now++;
    return { sign, text: line.slice(1), number, follows: index === 0 };
  });
}

/** Each file's lines. @param {FileChange[]} changes @param {ChangedLines} [whole] */
function byFile(changes, whole) {
  /** @type {Map<string, Line[][]>} */
  const files = new Map();
  for (const [index, { path, hunks }] of changes.entries()) {
    const known = files.get(path) ?? [];
    for (const hunk of hunks) known.push(linesOf(hunk, whole?.starts[index]));
    files.set(path, known);
  }
  if (!files.size) files.set("", []);
  return [...files].map(([path, hunks]) => ({ path, lines: hunks.flat() }));
}

/** @param {Line} line @param {number} index */
function draw({ sign, text, number, follows }, index) {
  const lacksEnd = sign !== " " && !text.endsWith("\n");
  return html`${follows && index > 0 && html`<hr />`}
    <${TAGS[sign]} data-line=${number} data-note=${lacksEnd ? t("no line ending") : undefined}>${text.replace(/\r?\n$/, "") || " "}<//>`;
}

/** @param {{path: string, lines: Line[], whole?: ChangedLines}} props */
function File({ path, lines, whole }) {
  const [shown, show] = useState(LINES_AT_ONCE);
  const rows = useMemo(() => lines.slice(0, shown).map(draw), [lines, shown]);
  const counted = (/** @type {string} */ sign) => lines.filter((line) => line.sign === sign).length;
  const omitted = whole?.omitted ?? 0;
  return html`<div class="change ${whole && "numbered"}">
    <p><span>${path}</span><ins>+${whole?.added ?? counted("+")}</ins><del>−${whole?.removed ?? counted("-")}</del></p>
    <pre>${rows}</pre>
    ${lines.length > shown && html`<button onClick=${() => show(shown * 4)}>${plural(lines.length - shown, "{count} more line", "{count} more lines")}</button>`}
    ${omitted > 0 && html`<small>${plural(omitted, "{count} changed line is left out, for want of room.", "{count} changed lines are left out, for want of room.")}</small>`}
  </div>`;
}

/** `whole` is any tool's own data, so it only counts if it fits the card. @param {{changes: FileChange[], whole?: ChangedLines}} props */
export function Changes({ changes, whole }) {
  const figures = whole?.starts?.length === changes.length ? whole : undefined;
  const files = useMemo(() => byFile(changes, figures), [changes]);
  return files.map((file) => html`<${File} ...${file} whole=${figures} />`);
}
