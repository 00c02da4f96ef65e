// The body of a diff card.

import { count, html, useMemo } from "../ui.js";
import "../vendor/diff.js";

const MAX_LINES = 1000;
/** With more changed lines than this, all of the old text is shown as replaced. */
const MAX_EDITS = 2000;

/** @param {string} sign @param {string} text */
const marked = (sign, text) => (text ? text.replace(/\n$/, "").split("\n").map((line) => sign + line) : []);

/** Each line starts with `+`, `-`, a space, or `@` for a gap. @param {FileChange} change */
function linesOf({ oldText, newText }) {
  const patch = Diff.structuredPatch("", "", oldText ?? "", newText, "", "", { context: 3, maxEditLength: MAX_EDITS });
  if (!patch) return [...marked("-", oldText ?? ""), ...marked("+", newText)];
  return patch.hunks.flatMap(({ lines }) => ["@", ...lines.filter((line) => !line.startsWith("\\"))]).slice(1);
}

/** @param {FileChange} change */
function file(change) {
  const lines = linesOf(change);
  const [added, removed] = ["+", "-"].map((sign) => lines.filter((line) => line[0] === sign).length);
  /** @param {string} line */
  const draw = (line) => {
    if (line[0] === "@") return html`<hr />`;
    return html`<${line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "span"}>${line.slice(1) || " "}<//>`;
  };
  return html`<div class="change">
    <p><span>${change.path}</span><ins>+${added}</ins><del>−${removed}</del></p>
    <pre>${lines.slice(0, MAX_LINES).map(draw)}${lines.length > MAX_LINES && html`<span>… and ${count(lines.length - MAX_LINES, "more line")}</span>`}</pre>
  </div>`;
}

/** @param {{changes: FileChange[]}} props */
export const Changes = ({ changes }) => useMemo(() => changes.map(file), [changes]);
