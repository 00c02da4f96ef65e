// One conversation: its header, its timeline, and what waits for the user.

import { act } from "../api.js";
import { plural, t } from "../i18n.js";
import { current, promptsOf, state, update } from "../state.js";
import { duration, html, icon, iconButton, lazy, useLayoutEffect } from "../ui.js";
import { Composer, model } from "./composer.js";
import { keepDraft } from "./drafts.js";
import { isComposing } from "./keys.js";
import { once } from "./once.js";
import { stop } from "./queue.js";

const Timeline = lazy(() => import("./timeline.js"), "Timeline");
const Prompt = lazy(() => import("./prompts.js"), "Prompt");
const KeyForm = lazy(() => import("./prompts.js"), "KeyForm");

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

/** A handler that forks. @param {string} session @param {number} [through] */
export const forking = (session, through) =>
  once(async () => {
    const copy = await act("chat/fork", { session, through });
    if (copy) location.hash = `#/chat/${copy.session}`;
  });

/** @param {Conversation} conversation */
function actions({ id: session, title, parent, running }) {
  if (parent) return [running && iconButton("stop", t("Stop"), stop), html`<a href="#/chat/${parent}">${t("Back to the parent")}</a>`];
  async function rename() {
    const name = prompt(t("Title"), title ?? "");
    if (name) await act("chat/rename", { session, title: name });
  }
  async function remove() {
    if (!confirm(t("Delete “{title}” for good?", { title: title ?? t("Untitled") }))) return;
    if (!(await act("chat/delete", { session }))) return;
    keepDraft(session, "");
    location.hash = "#/";
  }
  return [iconButton("edit", t("Rename"), rename), iconButton("fork", t("Fork"), forking(session)), iconButton("delete", t("Delete"), remove)];
}

function statistics() {
  const { turns, steps, modelMs, toolMs, firstMs, writingMs, input, cached, output } = state.log.stats;
  const figures = [
    plural(turns, "{count} turn", "{count} turns"),
    plural(steps, "{count} step", "{count} steps"),
    t("model {time}", { time: duration(modelMs) }),
    t("tools {time}", { time: duration(toolMs) }),
    t("first token {time}", { time: duration(firstMs / steps) }),
    writingMs && t("{rate} tokens/s", { rate: Math.round((output * 1000) / writingMs) }),
    input && t("cache {share}%", { share: Math.round((cached * 100) / input) }),
    input && t("{input} in, {output} out", { input: compact(input), output: compact(output) }),
  ];
  return html`<ul class="statistics" aria-label=${t("Statistics")}>${steps > 0 && figures.filter(Boolean).map((text) => html`<li>${text}</li>`)}</ul>`;
}

/** @type {Dictionary<[icon: string, label: string]>} */
const TODO_MARKS = { completed: ["done", t("completed")], in_progress: ["move", t("in progress")], pending: ["circle", t("to do")] };

function todos() {
  const { todos: all } = state.log;
  const left = all.filter(({ status }) => status !== "completed");
  const next = left.find(({ status }) => status !== "pending") ?? left[0];
  const entries = all.map(({ content, status }) => {
    const [mark, label] = TODO_MARKS[status] ?? TODO_MARKS.pending;
    return html`<li class=${status}><i role="img" aria-label=${label}>${icon(mark)}</i>${content}</li>`;
  });
  return all.length > 0 && html`<details class="todos">
    <summary>${icon("chevron")}<b>${t("{done} of {all} done", { done: all.length - left.length, all: all.length })}</b><span>${next?.content}</span></summary>
    <ul>${entries}</ul>
  </details>`;
}

/** Esc stops from anywhere, unless it closes or cancels something else. @param {KeyboardEvent} event */
function stopOnEscape(event) {
  if (event.key === "Escape" && !event.defaultPrevented && !isComposing(event) && !state.menu) void stop();
}

/** @param {string} title @param {unknown} text */
const intro = (title, text) => html`<div class="intro"><img src="/ui/icon.svg" alt="" /><h2>${title}</h2><p>${text}</p></div>`;

export function Chat() {
  useLayoutEffect(() => {
    document.addEventListener("keydown", stopOnEscape);
    return () => document.removeEventListener("keydown", stopOnEscape);
  }, []);
  const { log, setup } = state;
  const conversation = current();
  const keyless = state.newKey ?? (setup?.keys[model().provider]?.missing && model().provider);
  const [waiting] = promptsOf(log.session);
  const cwd = conversation?.cwd ?? setup?.cwd;
  const problem = log.error || (log.isLoaded && !conversation && t("This conversation has been deleted."));
  return html`
    <header>
      ${iconButton("menu", t("Menu"), () => update({ menu: true }))}
      <h1>${log.session ? conversation && (conversation.title ?? t("Untitled")) : t("New chat")}</h1>
      <span class="cwd">${log.session && cwd}</span>
      ${conversation && actions(conversation)}
    </header>
    ${problem ? intro(t("Nothing to show"), problem) : log.session ? html`<${Timeline} key=${log.session} />` : intro(t("What shall we work on?"), cwd)}
    <footer key="footer" class=${log.session ? "" : "first"}>
      ${todos()}
      ${waiting ? html`<${Prompt} key=${waiting.id} ...${waiting} />` : keyless && html`<${KeyForm} provider=${keyless} />`}
      ${!problem && !conversation?.parent && html`<${Composer} key="composer" />`}
      ${statistics()}
    </footer>`;
}
