// One conversation: its header, its timeline, and what waits for the user.

import { act } from "../api.js";
import { current, promptsOf, state, update } from "../state.js";
import { count, duration, html, icon, iconButton, lazy } from "../ui.js";
import { Composer, model } from "./composer.js";

const Timeline = lazy(() => import("./timeline.js"), "Timeline");
const Prompt = lazy(() => import("./prompts.js"), "Prompt");
const KeyForm = lazy(() => import("./prompts.js"), "KeyForm");

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

/** @param {string} session @param {number} [through] */
export async function fork(session, through) {
  const copy = await act("chat/fork", { session, through });
  if (copy) location.hash = `#/chat/${copy.session}`;
}

/** @param {Conversation} conversation */
function actions({ id: session, title, parent }) {
  if (parent) return html`<a href="#/chat/${parent}">Back to the parent</a>`;
  const rename = (name = prompt("Title", title ?? "")) => name && act("chat/rename", { session, title: name });
  const remove = async () => confirm(`Delete “${title ?? "Untitled"}” for good?`) && (await act("chat/delete", { session })) && (location.hash = "#/");
  return [iconButton("edit", "Rename", () => rename()), iconButton("fork", "Fork", () => fork(session)), iconButton("delete", "Delete", remove)];
}

function statistics() {
  const { turns, steps, modelMs, toolMs, firstMs, writingMs, input, cached, output } = state.log.stats;
  const figures = [
    count(turns, "turn"),
    count(steps, "step"),
    `model ${duration(modelMs)}`,
    `tools ${duration(toolMs)}`,
    `first token ${duration(firstMs / steps)}`,
    writingMs && `${Math.round((output * 1000) / writingMs)} tokens/s`,
    input && `cache ${Math.round((cached * 100) / input)}%`,
    input && `${compact(input)} in, ${compact(output)} out`,
  ];
  return html`<ul class="statistics" aria-label="Statistics">${steps > 0 && figures.filter(Boolean).map((text) => html`<li>${text}</li>`)}</ul>`;
}

function todos() {
  const { todos: all } = state.log;
  const left = all.filter(({ status }) => status !== "completed");
  /** @type {Dictionary<string>} */
  const marks = { completed: "done", in_progress: "move", pending: "circle" };
  return all.length > 0 && html`<details class="todos">
    <summary>${icon("chevron")}<b>${all.length - left.length} of ${all.length} done</b><span>${(left.find(({ status }) => status !== "pending") ?? left[0])?.content}</span></summary>
    <ul>${all.map(({ content, status }) => html`<li class=${status}><i role="img" aria-label=${status}>${icon(marks[status])}</i>${content}</li>`)}</ul>
  </details>`;
}

export function Chat() {
  const { log, setup } = state;
  const conversation = current();
  const keyless = state.newKey ?? (setup?.keys[model().provider]?.missing && model().provider);
  const [waiting] = promptsOf(log.session);
  const cwd = conversation?.cwd ?? setup?.cwd;
  const problem = log.error || (log.isLoaded && !conversation && "This conversation has been deleted.");
  const intro = (/** @type {string} */ title, /** @type {unknown} */ text) =>
    html`<div class="intro"><img src="/ui/icon.svg" alt="" /><h2>${title}</h2><p>${text}</p></div>`;
  return html`
    <header>
      ${iconButton("menu", "Menu", () => update({ menu: true }))}
      <h1>${log.session ? conversation && (conversation.title ?? "Untitled") : "New chat"}</h1>
      <span class="cwd">${log.session && cwd}</span>
      ${conversation && actions(conversation)}
    </header>
    ${problem ? intro("Nothing to show", problem) : log.session ? html`<${Timeline} />` : intro("What shall we work on?", cwd)}
    <footer class=${log.session ? "" : "first"}>
      ${todos()}
      ${waiting ? html`<${Prompt} key=${waiting.id} ...${waiting} />` : keyless && html`<${KeyForm} provider=${keyless} />`}
      ${!problem && !conversation?.parent && html`<${Composer} />`}
      ${statistics()}
    </footer>`;
}
