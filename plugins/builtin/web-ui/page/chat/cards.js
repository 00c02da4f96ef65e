// A tool call: generic, terminal or diff, with its plugin's own view if there is one.

import { current } from "../state.js";
import { count, duration, html, icon, lazy, useLayoutEffect, useRef, useState } from "../ui.js";
import { clientFor, openFrame, report } from "../views.js";
import { argumentList, plain } from "./arguments.js";

const Changes = lazy(() => import("./changes.js"), "Changes");
const MAX_VIEW_PX = 1200;
const NESTED_AT_ONCE = 50;
/** @type {Dictionary<string>} */
const ICONS = { terminal: "execute", diff: "edit" };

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

/** @param {{call: CallItem, client: Client, onDrawn: (isDrawn: boolean) => void}} props */
function View({ call, client, onDrawn }) {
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
    const view = openFrame(/** @type {HTMLElement} */ (element.current), client.source, ({ height, error }) => {
      if (error === undefined) return height === undefined || resize(height);
      resize(0);
      view.close();
      report(client, `the view for \`${call.tool}\` failed: ${error}`);
    });
    view.frame.title = `${call.tool}, drawn by ${client.plugin}`;
    port.current = view.port;
    resize(call.height ?? 0);
    return view.close;
  }, [client]);
  const { tool, text, error, meta } = call;
  const state = call.state === "waiting" ? "running" : call.state;
  useLayoutEffect(() => port.current?.postMessage({ tool, state, text, error, meta, arguments: parsed(call.arguments) }), [client, state]);
  return html`<div class="view" ref=${element} />`;
}

/** @param {CallItem} call */
function body({ card, text, error, meta, arguments: written }) {
  const result = text && html`<pre class=${error ? "error" : "result"}>${text}</pre>`;
  if (card?.card === "terminal") {
    // oxlint-disable-next-line no-control-regex
    const output = (error ? text : (card.output ?? text))?.replace(/\u001b\[[0-?]*[ -/]*[@-~]/g, "");
    return html`<pre class="screen"><b>${plain(card.title)}</b>${output}</pre>`;
  }
  if (card?.card === "diff") return html`<${Changes} changes=${card.diffs} />${error && result}`;
  const sources = Array.isArray(meta?.sources) && meta.sources.filter((/** @type {any} */ it) => /^https?:\/\//.test(it?.url));
  if (sources?.length) return html`<ol>${sources.map((/** @type {any} */ it) => html`<li><a href=${it.url} target="_blank" rel="noreferrer">${String(it.title || it.url)}</a></li>`)}</ol>`;
  return [argumentList(parsed(written)), card?.content && card.content !== text && !written.includes(JSON.stringify(card.content)) && html`<pre>${card.content}</pre>`, result];
}

/** @param {{call: CallItem}} props @returns {unknown} */
export function CallCard({ call }) {
  const { tool, card, error, ms, children, session, verdict } = call;
  const [isDrawn, setDrawn] = useState(false);
  const [shown, show] = useState(NESTED_AT_ONCE);
  const client = clientFor(tool);
  const exit = card?.signal ?? (card?.exitCode && `exit ${card.exitCode}`);
  const isLost = ms === undefined && !current()?.running;
  const state = exit || isLost ? "failed" : call.state;
  const notes = [verdict?.startsWith("allowed") && "approved", error || exit || (isLost ? "no result" : state === "waiting" ? "needs approval" : ms && duration(ms))];
  const kind = card?.card ?? "generic";
  const title = plain((card?.description ?? card?.title ?? call.arguments.replace(/^\{|\}$|"/g, "")).slice(0, 200));
  const head = html`${icon(ICONS[kind] ?? card?.kind ?? (tool === "skill" ? tool : "tool"))}<b>${tool}</b>
    <span>${title.replace(/^(\S+?):? /, (all, word) => (word.toLowerCase() === tool ? "" : all))}</span>
    <small>${notes.filter(Boolean).join(" · ")}</small><i role="img" aria-label=${state}>${icon(state)}</i>`;
  const isOpen = !(client && isDrawn) && (kind !== "generic" || !!error);
  return html`<div class="call ${state}" data-tool=${tool}>
    <${Fold} row=${call} kind="card ${kind}" head=${head} body=${() => body(call)} isOpen=${isOpen} />
    ${client && html`<${View} call=${call} client=${client} onDrawn=${setDrawn} />`}
    ${(session || children.length > 0) && html`<div class="nested">
      ${children.length > shown && html`<button onClick=${() => show(shown * 2)}>${count(children.length - shown, "earlier call")}</button>`}
      ${children.slice(-shown).map((child) => html`<${CallCard} key=${child.seq} call=${child} />`)}
      ${session && html`<a href="#/chat/${session}">Open the subagent's conversation</a>`}
    </div>`}
  </div>`;
}
