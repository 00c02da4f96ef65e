// One plugin's config, as a form.

import { post } from "../api.js";
import { t } from "../i18n.js";
import { update } from "../state.js";
import { html } from "../ui.js";
import { fieldsOf, mergeOf, textOf } from "./schema.js";
import { useSubmit } from "./submit.js";

const RESTART_MS = 1000;

/** By row and field, what was typed and is not saved. It outlasts a visit to another page. @type {Map<string, Map<string, string>>} */
const drafts = new Map();

/** @param {Field} field */
const nameOf = ({ path }) => path.join(".") || "config";

/** @param {Field} field @param {string} text @param {(text: string) => void} write */
function control(field, text, write) {
  const { kind, choices = [], fallback } = field;
  const onInput = (/** @type {{target: HTMLInputElement}} */ { target }) => write(target.value);
  const common = { id: `field-${nameOf(field)}`, "aria-describedby": `about-${nameOf(field)}`, value: text, onInput };
  if (kind === "choice") {
    return html`<select ...${common}>
      <option value="">${fallback === undefined ? t("Not set") : t("Default ({value})", { value: fallback })}</option>
      ${choices.map((choice) => html`<option value=${textOf(field, choice)}>${String(choice)}</option>`)}
    </select>`;
  }
  if (kind === "expression") return html`<input ...${common} readonly />`;
  const placeholder = textOf(field, fallback);
  if (kind === "integer" || kind === "number") return html`<input ...${common} placeholder=${placeholder} autocomplete="off" />`;
  const rows = Math.min(12, Math.max((text || placeholder).split("\n").length, kind === "text" ? 1 : 2));
  return html`<textarea ...${common} rows=${rows} placeholder=${placeholder} spellcheck=${false} />`;
}

/**
 * A change that restarts the web server cuts its own answer off. Making it twice does no harm, and tells what came of it.
 * @param {string} id @param {unknown} merge
 */
async function configure(id, merge) {
  const send = () => post("plugins/configure", { id, merge });
  try {
    return await send();
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    await new Promise((done) => setTimeout(done, RESTART_MS));
    return send();
  }
}

/** @type {Dictionary<string>} */
const HINTS = {
  lines: t("One on each line."),
  json: t("As JSON."),
  expression: t("A value with a !!js expression can only be changed in its file."),
};

/** @param {{id: string, schema: Schema, config: unknown}} props */
export function ConfigForm({ id, schema, config }) {
  const fields = fieldsOf(schema, config);
  const draft = drafts.get(id) ?? new Map();
  drafts.set(id, draft);
  /** @param {Field} field */
  const shown = (field) => draft.get(nameOf(field)) ?? textOf(field, field.value);
  const edited = fields.filter((field) => shown(field) !== textOf(field, field.value));

  const { submit, isBusy, outcome, forget } = useSubmit(async () => {
    const sent = new Map(draft);
    const { file } = await configure(id, mergeOf(config, edited.map((field) => [field, shown(field)])));
    for (const [name, text] of sent) if (draft.get(name) === text) draft.delete(name);
    return t("In effect, and saved in {file}", { file });
  });
  /** @param {() => void} change */
  function edit(change) {
    change();
    forget();
    update();
  }
  /** Enter saves in a field of one line, where a line break would go unseen. @param {KeyboardEvent & {target: HTMLTextAreaElement}} event */
  function press(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.rows !== 1) return;
    event.preventDefault();
    if (edited.length) event.target.form?.requestSubmit();
  }

  return html`<form class="config" data-plugin=${id} onSubmit=${submit} onKeyDown=${press}>
    ${fields.map((field) => html`<div class="field" key=${nameOf(field)}>
      <div>
        <label for="field-${nameOf(field)}">${nameOf(field)}</label>${field.required && field.path.length > 0 && html` <small>${t("required")}</small>`}
        <p id="about-${nameOf(field)}">${field.description?.replace(/(?<!\n)\n(?!\n)/g, " ")} ${HINTS[field.kind]}</p>
      </div>
      ${control(field, shown(field), (text) => edit(() => draft.set(nameOf(field), text)))}
    </div>`)}
    <div class="actions">
      ${outcome}
      <button type="button" disabled=${!edited.length} onClick=${() => edit(() => draft.clear())}>${t("Discard")}</button>
      <button class="primary" disabled=${!edited.length || isBusy}>${t("Apply")}</button>
    </div>
  </form>`;
}
