// The rows of the timeline.

import { act } from "../api.js";
import { t } from "../i18n.js";
import { current, state, update } from "../state.js";
import { html, icon, iconButton, useMemo } from "../ui.js";
import { clientFor } from "../views.js";
import { CallCard, Fold } from "./cards.js";
import { forking } from "./chat.js";
import { model } from "./composer.js";
import { UserText } from "./messages.js";
import { once } from "./once.js";
import { CopyAnswer, ReplyView } from "./reply.js";

/** @type {Dictionary<string>} */
const ENDS = {
  aborted: t("Stopped."),
  interrupted: t("Tenon stopped during this turn."),
  "max-tokens": t("The reply ran out of tokens."),
};

/** @param {Item & {kind: "end"}} end @param {boolean} isLast */
function turnEnd({ seq, reason, code, message, answer }, isLast) {
  const { session } = state.log;
  const { provider } = model();
  const isWritable = !current()?.parent;
  const resume = once(() => act("chat/send", { session, text: t("Continue.") }));
  return html`
    ${reason !== "completed" && html`<div class="notice ${message && "failed"}">
      <p>${code && html`<b>${code}</b> `}${message ?? ENDS[reason]}</p>
      ${isLast && code === "AUTH" && state.setup?.keys[provider] && html`<button onClick=${() => update({ newKey: provider })}>${t("Change the key")}</button>`}
      ${isLast && isWritable && html`<button onClick=${resume}>${t("Resume")}</button>`}
    </div>`}
    <div class="turn-end">
      ${answer && html`<${CopyAnswer} text=${answer} />`}
      ${isWritable && iconButton("fork", t("Fork from here"), forking(session, seq))}
    </div>`;
}

/** @param {Item} item @param {boolean} isLast */
function draw(item, isLast) {
  switch (item.kind) {
    case "user":
      return html`<${UserText} row=${item} text=${item.text} />`;
    case "context":
      return html`<${Fold} row=${item} kind="aside context" body=${() => html`<pre>${item.text}</pre>`}
        head=${html`${icon(item.source === "skill" ? "skill" : "context")}<b>${t("Context")}</b><span>${item.source}</span>`} />`;
    case "reply":
      return html`<${ReplyView} item=${item} />`;
    case "call":
      return html`<${CallCard} call=${item} />`;
    case "notice":
      return html`<div class="notice ${item.failed && "failed"}"><p>${item.text}</p></div>`;
    case "end":
      return turnEnd(item, isLast);
  }
}

/** @param {Item} item @returns {string} */
const builds = (item) => (item.kind === "call" ? clientFor(item.tool)?.build + item.children.map(builds).join() : "");

/** @param {{item: Item}} props */
export function Entry({ item }) {
  const running = current()?.running;
  const isLast = !running && item.kind === "end" && item === state.log.items.findLast(({ kind }) => kind !== "notice");
  return useMemo(() => draw(item, isLast), [item.version, isLast, running, state.jobs?.join(), builds(item)]);
}
