// A tool call: generic, terminal or diff, with its plugin's own view if there is one.

import { plural, t } from "../i18n.js";
import { html, icon, lazy, useLayoutEffect, useRef, useState } from "../ui.js";
import { clientFor, openFrame, report } from "../views.js";
import { argumentList, plain } from "./arguments.js";
import { outcomeOf } from "./outcome.js";
import { stop } from "./queue.js";
import { screenText } from "./terminal.js";

const Changes = lazy(() => import("./changes.js"), "Changes");
const MAX_VIEW_PX = 1200;
const NESTED_AT_ONCE = 50;
/** @type {Dictionary<string>} */
const ICONS = { terminal: "execute", diff: "edit" };
/** @type {Record<Outcome["state"], [icon: string, label: string]>} */
const MARKS = {
  running: ["running", t("running")],
  waiting: ["waiting", t("needs approval")],
  done: ["done", t("completed")],
  failed: ["failed", t("failed")],
  denied: ["waiting", t("denied")],
  stopped: ["stop", t("stopped")],
};

/** The body is only made while it is open. @param {{row: Partial<Row>, kind: string, head: unknown, body: () => unknown, isOpen?: boolean}} props */
export function Fold({ row, kind, head, body, isOpen }) {
  const [choice, choose] = useState(row.open);
  const open = choice ?? isOpen ?? false;
  return html`<div class="fold ${kind}">
    <button class="head" aria-expanded=${open} onClick=${() => choose((row.open = !open))}>${head}${icon("chevron")}</button>
    ${open && html`<div class="body">${body()}</div>`}
  </div>`;
}

/** @param {string} written */
function parsed(written) {
  try {
    return JSON.parse(written || "{}");
  } catch {
    return written;
  }
}

/** @param {{call: CallItem, isOver: boolean, client: Client, onDrawn: (isDrawn: boolean) => void}} props */
function View({ call, isOver, client, onDrawn }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  const port = useRef(/** @type {MessagePort | null} */ (null));
  useLayoutEffect(() => {
    /** @param {number} height */
    const resize = (height) => {
      call.height = Math.min(Number(height) || 0, MAX_VIEW_PX);
      view.frame.style.height = `${call.height}px`;
      view.frame.inert = !call.height;
      onDrawn(call.height > 0);
    };
    const view = openFrame(/** @type {HTMLElement} */ (element.current), client.source, ({ height, error, escape }) => {
      if (escape) return document.activeElement === view.frame && stop();
      if (error === undefined) return height === undefined || resize(height);
      resize(0);
      view.close();
      report(client, t("the view for `{tool}` failed: {error}", { tool: call.tool, error }));
    });
    view.frame.title = t("{tool}, drawn by {plugin}", { tool: call.tool, plugin: client.plugin });
    port.current = view.port;
    resize(call.height ?? 0);
    return view.close;
  }, [client]);
  const { tool, text, error, meta } = call;
  const unanswered = isOver ? "failed" : "running";
  const state = call.ms === undefined ? unanswered : call.state;
  useLayoutEffect(() => port.current?.postMessage({ tool, state, text, error, meta, arguments: parsed(call.arguments) }), [client, state]);
  return html`<div class="view" ref=${element} />`;
}

/** @param {CallItem} call @param {Card} card @param {boolean} hasFailed */
function screen({ text, error, job }, card, hasFailed) {
  const output = screenText((job ? "" : (card.output ?? (error ? "" : text))) ?? "");
  return html`
    ${card.cwd && html`<p class="folder">${t("In {folder}", { folder: plain(card.cwd) })}</p>`}
    <pre class="screen"><b>${plain(card.title)}</b>${output && html`<samp><span>${output}</span></samp>`}</pre>
    ${error && hasFailed && html`<pre class="error">${text}</pre>`}`;
}

/** What the model is told of a denied or stopped call is left out. @param {CallItem} call @param {Outcome} outcome */
function body(call, outcome) {
  const { card, text, error, meta, job, arguments: written } = call;
  const hasFailed = outcome.state === "failed";
  if (card?.card === "terminal") return screen(call, card, hasFailed);
  const result = text && (!error || hasFailed) && html`<pre class=${error ? "error" : "result"}>${screenText(text)}</pre>`;
  if (card?.card === "diff" && call.state === "done") return html`<${Changes} changes=${card.diffs} whole=${meta?.lines} />`;
  if (card?.card === "diff" && hasFailed) return result;
  const sources = Array.isArray(meta?.sources) && meta.sources.filter((/** @type {any} */ it) => /^https?:\/\//.test(it?.url));
  if (sources?.length) return html`<ol>${sources.map((/** @type {any} */ it) => html`<li><a href=${it.url} target="_blank" rel="noreferrer">${String(it.title || it.url)}</a></li>`)}</ol>`;
  const content = card?.content;
  const isContentNew = content && content !== text && !written.includes(JSON.stringify(content));
  const jobFailure = hasFailed && job?.calls[0] === call && html`<pre class="error">${job.detail}</pre>`;
  return [argumentList(parsed(written)), isContentNew && html`<pre>${content}</pre>`, result, jobFailure];
}

/** Without the tool's name, which stands before it. @param {CallItem} call */
function titleOf({ tool, card, meta, arguments: written }) {
  const title = meta?.outputOf ?? card?.description ?? card?.title ?? written.replace(/^\{|\}$|"/g, "");
  return plain(String(title).slice(0, 200)).replace(/^(\S+?):? /, (all, word) => (word.toLowerCase() === tool ? "" : all));
}

/** @param {{call: CallItem}} props @returns {unknown} */
export function CallCard({ call }) {
  const { tool, card, children, session, verdict, meta } = call;
  const [isDrawn, setDrawn] = useState(false);
  const [shown, show] = useState(NESTED_AT_ONCE);
  const client = clientFor(tool);
  const outcome = outcomeOf(call);
  const { state } = outcome;
  const notes = [verdict?.startsWith("allowed") && t("approved"), call.job && meta.jobId, outcome.note];
  const kind = card?.card ?? "generic";
  const [mark, label] = MARKS[state];
  const head = html`${icon(ICONS[kind] ?? card?.kind ?? (tool === "skill" ? tool : "tool"))}<b>${tool}</b>
    <span>${titleOf(call)}</span>
    <small>${notes.filter(Boolean).join(" · ")}</small><i role="img" aria-label=${label}>${icon(mark)}</i>`;
  const hasNews = kind === "terminal" || state === "failed" || (kind === "diff" && state === "done");
  return html`<div class="call ${state}" data-tool=${tool}>
    <${Fold} row=${call} kind="card ${kind}" head=${head} body=${() => body(call, outcome)} isOpen=${hasNews && !(client && isDrawn)} />
    ${client && html`<${View} call=${call} isOver=${state === "stopped"} client=${client} onDrawn=${setDrawn} />`}
    ${(session || children.length > 0) && html`<div class="nested">
      ${children.length > shown && html`<button onClick=${() => show(shown * 2)}>${plural(children.length - shown, "{count} earlier call", "{count} earlier calls")}</button>`}
      ${children.slice(-shown).map((child) => html`<${CallCard} key=${child.seq} call=${child} />`)}
      ${session && html`<a href="#/chat/${session}">${t("Open the subagent's conversation")}</a>`}
    </div>`}
  </div>`;
}
