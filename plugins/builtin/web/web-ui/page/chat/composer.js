// Where the user writes, and chooses the model.

import { act } from "../api.js";
import { isChinese, t } from "../i18n.js";
import { current, state, update } from "../state.js";
import { html, icon, useLayoutEffect, useRef, useState } from "../ui.js";
import { draftOf, keepDraft, leaveNewChat, send, sendingTo, setComposing } from "./drafts.js";
import { isComposing } from "./keys.js";
import { stop } from "./queue.js";

/** @returns {ModelChoice} */
export const model = () => (state.log.session ? state.log.model : state.model) ?? state.setup?.defaultModel ?? { provider: "", model: "" };

function modelChoice() {
  const { session } = state.log;
  const chosen = model();
  const choices = (state.setup?.models ?? []).map(({ provider, id }) => ({ provider, model: id }));
  let index = choices.findIndex((it) => it.provider === chosen.provider && it.model === chosen.model);
  if (index < 0) index = choices.push(chosen) - 1;
  /** @param {{target: HTMLSelectElement}} event */
  const choose = ({ target }) => {
    const choice = { model: choices[target.selectedIndex] };
    return session ? act("chat/model", { session, ...choice }) : update(choice);
  };
  return html`<select aria-label=${t("Model")} value=${index} onChange=${choose}>
    ${choices.map((it, at) => html`<option value=${at}>${it.model.startsWith(it.provider) ? it.model : `${it.provider} · ${it.model}`}</option>`)}
  </select>`;
}

/** The commands that `text` is the start of. @param {string} text */
function commandsFor(text) {
  if (!text.startsWith("/")) return [];
  return (state.setup?.commands ?? []).filter(([name]) => `/${name}`.startsWith(text));
}

/** The built-in commands are described in English by the host. @param {string} name @param {string} description */
function describe(name, description) {
  if (!isChinese) return description;
  if (name === "compact") return t("Summarise the conversation, to make room");
  return name === "sandbox" ? t("Show or set the mode: read-only, workspace-write or danger-full-access") : description;
}

/** @param {string} session @param {boolean | undefined} running */
function hint(session, running) {
  const [sending] = sendingTo(session);
  if (sending) return html`<span class="sending" role="status">${t("Sending: {text}", { text: sending.slice(0, 60) })}</span>`;
  return html`<span class="keys">${running && t("Enter steers · Alt+Enter queues · Esc stops")}</span>`;
}

/** Its field lasts from one conversation to the next, so that nothing typed as a conversation begins is lost. */
export function Composer() {
  const { session } = state.log;
  const running = current()?.running;
  const text = draftOf(session);
  const element = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const field = () => /** @type {HTMLTextAreaElement} */ (element.current);
  const [, redraw] = useState("");
  const [moves, setMoves] = useState(0);
  const commands = commandsFor(text);
  const marked = commands.at(moves % commands.length)?.[0];

  useLayoutEffect(() => {
    field().focus();
    return leaveNewChat;
  }, [session]);
  useLayoutEffect(() => () => setComposing(false), []);
  useLayoutEffect(() => show(text));
  useLayoutEffect(() => {
    field().style.height = "";
    field().style.height = `${field().scrollHeight}px`;
  }, [text]);

  /** Setting a field's value ends a composition, with no event. @param {string} draft */
  function show(draft) {
    if (field().value === draft) return;
    field().value = draft;
    setComposing(false);
  }

  /** @param {string} draft */
  function write(draft) {
    show(draft);
    keepDraft(session, draft);
    redraw(draft);
    setMoves(0);
  }

  /** @param {string} name */
  function complete(name) {
    write(`/${name} `);
    field().focus();
  }

  /** The field is free at once for the next message. */
  function submit(delivery = running ? "steer" : "followup") {
    const written = field().value;
    const matches = commandsFor(written);
    const name = matches.at(moves % matches.length)?.[0];
    if (name && written !== `/${name}`) return complete(name);
    if (!written.trim()) return;
    write("");
    void send(session, written, delivery);
  }

  /** @param {KeyboardEvent} event */
  function press(event) {
    if (isComposing(event) || event.shiftKey) return;
    if (event.key === "Enter") submit(event.altKey ? "followup" : undefined);
    else if (event.key === "Tab" && marked) complete(marked);
    else if (event.key === "ArrowDown" && marked) setMoves(moves + 1);
    else if (event.key === "ArrowUp" && marked) setMoves(moves - 1);
    else return;
    event.preventDefault();
  }

  const isEmpty = !text.trim();
  return html`<div class="composer">
    ${commands.map(([name, description]) => html`<button class="command" aria-current=${name === marked} onClick=${() => complete(name)}>
      <b>/${name}</b>${describe(name, description)}
    </button>`)}
    <textarea ref=${element} rows="2" aria-label=${t("Message")} onKeyDown=${press} onInput=${() => write(field().value)}
      oncompositionstart=${() => setComposing(true)} oncompositionend=${() => setComposing(false)}
      placeholder=${running ? t("Steer the agent…") : t("Ask anything, or type / for commands")} />
    <div>
      ${modelChoice()}
      ${hint(session, running)}
      ${running && html`<button class="queue" title=${t("Send it once this turn is over")} disabled=${isEmpty} onClick=${() => submit("followup")}>${t("Queue")}</button>`}
      ${running && html`<button class="round" aria-label=${t("Stop")} title=${t("Stop")} onClick=${stop}>${icon("stop")}</button>`}
      <button class="round primary" aria-label=${running ? t("Steer") : t("Send")} disabled=${isEmpty} onClick=${() => submit()}>${icon("send")}</button>
    </div>
  </div>`;
}
