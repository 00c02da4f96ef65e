// What waits for the user: an approval, questions, or a key.

import { act } from "../api.js";
import { t } from "../i18n.js";
import { state, update } from "../state.js";
import { html, icon, useEffect, useRef } from "../ui.js";
import { ApprovalForm } from "./approval.js";
import { QuestionForm } from "./questions.js";

const draftField = () => /** @type {HTMLTextAreaElement | null} */ (document.querySelector(".composer textarea"));

/** @param {OpenPrompt} props */
export function Prompt({ id, agent, prompt: { approval, question } }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  // The panel takes the focus and not its button, so that a key meant for the draft approves nothing.
  useEffect(() => {
    if (!draftField()?.value) element.current?.focus({ preventScroll: true });
    element.current?.scrollIntoView({ block: "start" });
    return () => void requestAnimationFrame(() => document.activeElement === document.body && draftField()?.focus());
  }, []);
  /** The stream may be slower than the answer to this. @param {object} given */
  async function answer(given) {
    if (await act("chat/answer", { id, answer: given })) update({ prompts: state.prompts.filter((open) => open.id !== id) });
  }
  const origin = agent ? agent.session !== state.log.session && t("From a subagent") : t("From outside any conversation");
  return html`<section class="prompt" ref=${element} tabindex="-1" role="alertdialog" aria-label=${approval ? t("Approval") : t("Question")}>
    ${origin && html`<small>${origin}</small>`}
    ${approval ? html`<${ApprovalForm} ...${approval} answer=${answer} />` : html`<${QuestionForm} id=${id} ...${question} answer=${answer} />`}
  </section>`;
}

/** @param {{provider: string}} props */
export function KeyForm({ provider }) {
  const field = useRef(/** @type {HTMLInputElement | null} */ (null));
  useEffect(() => field.current?.focus(), []);
  const close = () => update({ newKey: undefined });
  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    if (!(await act("chat/key", { provider, key: field.current?.value }))) return;
    close();
    draftField()?.focus();
  }
  const name = state.setup?.keys[provider]?.name;
  return html`<form class="prompt" onSubmit=${submit}>
    <h2>${icon("key")}${t("Add your API key for {provider}", { provider })}</h2>
    <p>${t("It is kept as {name} in a private file in Tenon's home folder, and sent only to that provider.", { name })}</p>
    <div class="buttons">
      <input ref=${field} type="password" name="key" aria-label=${t("API key")} placeholder=${t("Paste the key")} autocomplete="off" required />
      ${state.newKey && html`<button type="button" onClick=${close}>${t("Cancel")}</button>`}
      <button class="primary">${t("Save")}</button>
    </div>
  </form>`;
}
