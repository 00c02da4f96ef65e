// The rows of the timeline.

import { act } from "../api.js";
import { current, state, update } from "../state.js";
import { html, icon, iconButton, useMemo } from "../ui.js";
import { clientFor } from "../views.js";
import { CallCard, Fold } from "./cards.js";
import { fork } from "./chat.js";
import { model } from "./composer.js";
import { Markdown } from "./markdown.js";

/** @type {Dictionary<string>} */
const ENDS = {
  aborted: "Stopped.",
  interrupted: "Tenon stopped during this turn.",
  "max-tokens": "The reply ran out of tokens.",
};

/** @param {{item: Reply, isLive?: boolean}} props */
export function ReplyView({ item, isLive }) {
  const { reasoning, text } = item;
  const isThinking = isLive && !text;
  const head = html`${icon("thought")}<b>${isThinking ? "Thinking" : "Reasoning"}</b>
    <span>${isThinking ? reasoning.trimEnd().slice(-90) : reasoning.slice(0, 200)}</span>`;
  return html`${reasoning && html`<${Fold} row=${item} kind="aside reasoning" head=${head} body=${() => html`<p>${reasoning}</p>`} />`}
    ${text && html`<${Markdown} text=${text} isLive=${isLive} />`}`;
}

/** @param {Item & {kind: "end"}} end @param {boolean} isLast */
function turnEnd({ seq, reason, code, message, answer }, isLast) {
  const { session } = state.log;
  const { provider } = model();
  const isWritable = !current()?.parent;
  return html`
    ${reason !== "completed" && html`<div class="notice ${message && "failed"}">
      <p>${code && html`<b>${code}</b> `}${message ?? ENDS[reason]}</p>
      ${isLast && code === "AUTH" && state.setup?.keys[provider] && html`<button onClick=${() => update({ newKey: provider })}>Change the key</button>`}
      ${isLast && isWritable && html`<button onClick=${() => act("chat/send", { session, text: "Continue." })}>Resume</button>`}
    </div>`}
    <div class="turn-end">
      ${answer && iconButton("copy", "Copy the answer", () => navigator.clipboard.writeText(answer))}
      ${isWritable && iconButton("fork", "Fork from here", () => fork(session, seq))}
    </div>`;
}

/** @param {Item} item @param {boolean} isLast */
function draw(item, isLast) {
  switch (item.kind) {
    case "user":
      return html`<p class="user">${item.text}</p>`;
    case "context":
      return html`<${Fold} row=${item} kind="aside context" body=${() => html`<pre>${item.text}</pre>`}
        head=${html`${icon(item.source === "skill" ? "skill" : "context")}<b>Context</b><span>${item.source}</span>`} />`;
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
  const isLast = !running && item === state.log.items.at(-1);
  return useMemo(() => draw(item, isLast), [item.version, isLast, running, builds(item)]);
}
