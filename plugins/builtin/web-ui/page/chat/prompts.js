// What waits for the user: an approval, questions, or a key.

import { act } from "../api.js";
import { state, update } from "../state.js";
import { html, icon, useEffect, useRef } from "../ui.js";
import { argumentList, plain } from "./arguments.js";

/** @param {(fields: FormData) => unknown} use */
const submitting = (use) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  use(new FormData(/** @type {HTMLFormElement} */ (event.target)));
};

/** @param {Approval} approval @param {(answer: object) => unknown} answer */
function approvalForm({ call, reason }, answer) {
  /** The second half of a double click could land on the next approval. @param {string} verdict */
  const decide = (verdict) => (/** @type {MouseEvent} */ click) => click.detail < 2 && answer({ approval: verdict });
  return html`<h2>${icon("waiting")}<span>Allow <code>${call.name}</code>?</span></h2>
    <div class="matter"><p>${plain(reason)}</p>${argumentList(call.arguments)}</div>
    <div class="buttons">
      <button onClick=${decide("rejected")}>Deny</button>
      <button onClick=${decide("allowed-for-session")}>Allow for this chat</button>
      <button class="primary" onClick=${decide("allowed-once")}>Allow once</button>
    </div>`;
}

/** @param {Question} question @param {number} index */
const questionFields = ({ question, options, multiple }, index) => html`<fieldset>
  <legend>${question}</legend>
  ${options.map(({ label, description }) => html`<label>
    <input type=${multiple ? "checkbox" : "radio"} name=${index} value=${label} /><b>${label}</b><span>${description}</span>
  </label>`)}
  <input name=${index} autocomplete="off" aria-label="Your own answer" placeholder=${options.length ? "Or in your own words" : "Your answer"} />
</fieldset>`;

/** @param {Question[]} questions @param {(answer: object) => unknown} answer */
function questionForm(questions, answer) {
  const submit = submitting((fields) => answer({ question: { answered: questions.map((_, index) => fields.getAll(`${index}`).filter(Boolean)) } }));
  return html`<h2>${icon("question")}The agent asks</h2>
    <form onSubmit=${submit}>
      <div class="matter">${questions.map(questionFields)}</div>
      <div class="buttons">
        <button type="button" onClick=${() => answer({ question: "declined" })}>Skip</button>
        <button class="primary">Answer</button>
      </div>
    </form>`;
}

/** @param {OpenPrompt} props */
export function Prompt({ id, agent, prompt: { approval, question } }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  // The panel takes the focus and not its button, so that a key meant for the draft approves nothing.
  useEffect(() => {
    const draft = /** @type {HTMLTextAreaElement | null} */ (document.querySelector(".composer textarea"));
    if (!draft?.value) element.current?.focus();
    return () => void requestAnimationFrame(() => document.activeElement === document.body && draft?.focus());
  }, []);
  /** @param {object} given */
  const answer = (given) => act("chat/answer", { id, answer: given });
  const origin = !agent ? "From outside any conversation" : agent.session !== state.log.session && "From a subagent";
  return html`<section class="prompt" ref=${element} tabindex="-1" role="alertdialog" aria-label=${approval ? "Approval" : "Question"}>
    ${origin && html`<small>${origin}</small>`}
    ${approval ? approvalForm(approval, answer) : questionForm(question?.questions ?? [], answer)}
  </section>`;
}

/** @param {{provider: string}} props */
export function KeyForm({ provider }) {
  const field = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => field.current?.focus(), []);
  const close = () => update({ newKey: undefined });
  const submit = submitting(async (fields) => {
    if (!(await act("chat/key", { provider, key: fields.get("key") }))) return;
    close();
    /** @type {HTMLElement | null} */ (document.querySelector(".composer textarea"))?.focus();
  });
  return html`<form class="prompt" onSubmit=${submit}>
    <h2>${icon("key")}Add your API key for ${provider}</h2>
    <p>It is kept as <code>${state.setup?.keys[provider]?.name}</code> in a private file in Tenon's home folder, and sent only to that provider.</p>
    <div class="buttons">
      <input ref=${field} type="password" name="key" aria-label="API key" placeholder="Paste the key" autocomplete="off" required />
      ${state.newKey && html`<button type="button" onClick=${close}>Cancel</button>`}
      <button class="primary">Save</button>
    </div>
  </form>`;
}
