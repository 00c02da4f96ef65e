// What the user wrote: in the history, and while it waits.

import { plural, t } from "../i18n.js";
import { html, useState } from "../ui.js";
import { once } from "./once.js";
import { isHeld, queued, sendHeld, withdrawToDraft } from "./queue.js";

const FOLDED_LINES = 8;
const FOLDED_CHARACTERS = 400;

/** A long text shows only its start, until it is unfolded. @param {{row: Partial<Row>, text: string, kind?: string}} props */
export function UserText({ row, text, kind }) {
  const [isOpen, setOpen] = useState(row.open ?? false);
  const lines = text.trimEnd().split("\n");
  const isLong = lines.length > 2 * FOLDED_LINES || text.length > 2 * FOLDED_CHARACTERS;
  if (!isLong) return html`<p class="user ${kind}">${text}</p>`;
  const start = lines.slice(0, FOLDED_LINES).join("\n").slice(0, FOLDED_CHARACTERS).replace(/\p{Surrogate}$/u, "");
  const unfold = lines.length > FOLDED_LINES ? plural(lines.length, "Show the line", "Show all {count} lines") : t("Show all");
  return html`<p class="user ${kind}">
    ${isOpen ? text : `${start}…`}
    <button aria-expanded=${isOpen} onClick=${() => setOpen((row.open = !isOpen))}>${isOpen ? t("Show less") : unfold}</button>
  </p>`;
}

/** @param {QueuedMessage} message */
function waiting(message) {
  const held = isHeld(message);
  const due = message.delivery === "followup" ? t("Queued") : t("For the next step");
  return html`<div key=${message.seq}>
    <${UserText} row=${message} text=${message.text} kind="queued" />
    <div class="queue-actions">
      <span>${held ? t("Not sent") : due}</span>
      <button title=${t("Put it back into the draft")} onClick=${once(() => withdrawToDraft(message))}>${t("Withdraw")}</button>
      ${held && html`<button onClick=${once(() => sendHeld(message))}>${t("Send now")}</button>`}
    </div>
  </div>`;
}

export const Queue = () => queued().map(waiting);
