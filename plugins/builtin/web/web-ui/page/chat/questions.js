// The agent's questions. They are sent together, once each has an answer or the user says to leave some out.

import { plural, t } from "../i18n.js";
import { html, icon, useRef, useState } from "../ui.js";
import { isComposing } from "./keys.js";
import { once } from "./once.js";

/** By prompt, so that a look at another conversation loses nothing. @type {Map<string, Entered[]>} */
const remembered = new Map();

/** @param {Entered} entered */
const answerOf = ({ chosen, typed }) => [...chosen, typed.trim()].filter(Boolean);

/** Where only one answer is wanted, it is an option or the user's words, whichever came last. @param {{asked: Question, name: string, entered: Entered, enter: (now: Entered) => void}} props */
function Fields({ asked: { question, options, multiple }, name, entered: { chosen, typed }, enter }) {
  /** @param {string} label */
  function choose(label) {
    if (!multiple) return enter({ chosen: [label], typed: "" });
    const labels = options.map((option) => option.label);
    enter({ chosen: labels.filter((it) => chosen.includes(it) !== (it === label)), typed });
  }
  /** @param {{target: HTMLInputElement}} event */
  const type = ({ target }) => enter({ chosen: multiple ? chosen : [], typed: target.value });
  const invitation = multiple ? t("Anything to add") : t("Or in your own words");
  return html`<fieldset>
    <legend>${question}</legend>
    ${options.map(({ label, description }) => html`<label>
      <input type=${multiple ? "checkbox" : "radio"} name=${name} checked=${chosen.includes(label)} onChange=${() => choose(label)} />
      <b>${label}</b><span>${description}</span>
    </label>`)}
    <input value=${typed} onInput=${type} autocomplete="off" aria-label=${t("Your own answer")} placeholder=${options.length ? invitation : t("Your answer")} />
  </fieldset>`;
}

/** @param {{id: string, questions: Question[], answer: (given: object) => unknown}} props */
export function QuestionForm({ id, questions, answer }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  const [all, setAll] = useState(remembered.get(id) ?? questions.map(() => ({ chosen: [], typed: "" })));
  const [wasTried, setTried] = useState(false);
  const answers = all.map(answerOf);
  const open = answers.flatMap((given, index) => (given.length ? [] : [index]));
  const send = once(() => answer({ question: { answered: answers } }));

  /** @param {number} index @param {Entered} entered */
  function enter(index, entered) {
    const now = all.with(index, entered);
    remembered.set(id, now);
    setAll(now);
  }

  /** @param {number} index */
  const goTo = (index) => element.current?.children[index].querySelector("input")?.focus();

  /** @param {MouseEvent} click */
  function submit(click) {
    if (!open.length) return send(click);
    setTried(true);
    goTo(open[0]);
  }

  /** Enter goes on to the next question that has no answer, and sends once there is none. @param {KeyboardEvent} event */
  function press(event) {
    if (event.key !== "Enter" || event.repeat || isComposing(event)) return;
    const here = [...(element.current?.children ?? [])].findIndex((fields) => fields.contains(document.activeElement));
    if (open.length) goTo(open.find((index) => index > here) ?? open[0]);
    else void send();
  }

  const isPartial = wasTried && open.length > 0;
  return html`<h2>${icon("question")}${t("The agent asks")}</h2>
    <div class="matter" ref=${element} onKeyDown=${press}>
      ${questions.map((asked, index) => html`<${Fields} asked=${asked} name="answer-${index}" entered=${all[index]} enter=${(/** @type {Entered} */ now) => enter(index, now)} />`)}
    </div>
    <div class="buttons">
      <p role="status">${isPartial && plural(open.length, "{count} question has no answer.", "{count} questions have no answer.")}</p>
      ${isPartial && open.length < questions.length && html`<button onClick=${send}>${t("Send the others")}</button>`}
      <button onClick=${once(() => answer({ question: "declined" }))}>${t("Skip")}</button>
      <button class="primary" onClick=${submit}>${t("Answer")}</button>
    </div>`;
}
