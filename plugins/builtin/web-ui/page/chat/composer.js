// Where the user writes, and chooses the model.

import { act } from "../api.js";
import { current, state, update } from "../state.js";
import { html, icon, useEffect, useRef, useState } from "../ui.js";

/** @returns {ModelChoice} */
export const model = () => (state.log.session ? state.log.model : state.model) ?? state.setup?.defaultModel ?? { provider: "", model: "" };

/** What the user sent, and the agent has yet to take. A fork does not inherit it. */
export const queued = () => [...state.log.queued].filter(([seq]) => seq >= (current()?.seedLength ?? 0)).map(([, text]) => text);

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
  return html`<select aria-label="Model" value=${index} onChange=${choose}>
    ${choices.map((it, at) => html`<option value=${at}>${it.model.startsWith(it.provider) ? it.model : `${it.provider} · ${it.model}`}</option>`)}
  </select>`;
}

export function Composer() {
  const { session } = state.log;
  const running = current()?.running;
  const [text, setText] = useState(sessionStorage.getItem(`draft ${session}`) ?? "");
  const field = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const isSending = useRef(false);
  useEffect(() => field.current?.focus(), []);
  /** @param {string} draft */
  const write = (draft) => (setText(draft), sessionStorage.setItem(`draft ${session}`, draft));
  const commands = text.startsWith("/") ? (state.setup?.commands ?? []).filter(([name]) => `/${name}`.startsWith(text)) : [];

  /** The draft stays until the host has it. */
  async function send(delivery = running ? "steer" : "followup") {
    if (!text.trim() || isSending.current) return;
    isSending.current = true;
    const sent = await act("chat/send", { text, delivery, ...(session ? { session } : { model: state.model }) });
    isSending.current = false;
    if (!sent) return;
    write(field.current?.value.replace(text, "") ?? "");
    location.hash = `#/chat/${sent.session}`;
    dispatchEvent(new Event("sent"));
  }

  /** Stopping discards what is queued, so that goes back into the draft. */
  async function stop() {
    const draft = [...queued(), text].filter(Boolean).join("\n\n");
    if ((await act("chat/stop", { session })) && draft !== text) write(draft);
  }

  /** @param {KeyboardEvent} event */
  function press(event) {
    // Safari ends a composition before the key that confirms it, which only its code 229 gives away.
    if (event.isComposing || event.keyCode === 229 || event.shiftKey) return;
    if (event.key === "Enter") void send(event.altKey ? "followup" : undefined);
    else if (event.key === "Escape" && running) void stop();
    else if (event.key === "Tab" && commands.length) write(`/${commands[0][0]} `);
    else return;
    event.preventDefault();
  }

  return html`<div class="composer">
    ${commands.map(([name, description]) => html`<button class="command" onClick=${() => (write(`/${name} `), field.current?.focus())}><b>/${name}</b>${description}</button>`)}
    <textarea ref=${field} rows="2" aria-label="Message" value=${text} onKeyDown=${press}
      onInput=${() => write(field.current?.value ?? "")} placeholder=${running ? "Steer the agent…" : "Ask anything, or type / for commands"} />
    <div>
      ${modelChoice()}
      <span>${running && "Enter steers · Alt+Enter queues · Esc stops"}</span>
      ${running && html`<button class="round" aria-label="Stop" title="Stop" onClick=${stop}>${icon("stop")}</button>`}
      <button class="round primary" aria-label=${running ? "Steer" : "Send"} disabled=${!text.trim()} onClick=${() => send()}>${icon("send")}</button>
    </div>
  </div>`;
}
