// The body of a diff card.

import { count, html, useMemo } from "../ui.js";
import { diff } from "./diff.js";

const MAX_LINES = 1000;
const CONTEXT_LINES = 3;
/** With more changed lines than this, all of the old text is shown as replaced. */
const MAX_EDITS = 2000;

/** Lines keep their ends, so that a change of one shows. @param {string | null} text */
const split = (text) => text?.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Each line starts with `+`, `-`, a space, or `@` for a gap. @param {FileChange} change */
function linesOf({ oldText, newText }) {
  const all = diff(split(oldText), split(newText), MAX_EDITS);
  const isNear = all.map((_, at) => all.slice(Math.max(0, at - CONTEXT_LINES), at + CONTEXT_LINES + 1).some((line) => line[0] !== " "));
  return all.flatMap((line, at) => (isNear[at] ? [...(isNear[at - 1] ? [] : ["@"]), line.replace(/\n$/, "")] : [])).slice(1);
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
