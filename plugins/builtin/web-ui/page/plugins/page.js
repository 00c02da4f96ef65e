// The live tree of plugins.

import { request } from "../api.js";
import { state, update } from "../state.js";
import { count, html, iconButton, useEffect, useRef, useState } from "../ui.js";
import { clients } from "../views.js";
import { Details, badge, link, toggle, waitText } from "./details.js";
import { Graph } from "./graph.js";

/** @type {Dictionary<string>} */
const TINTS = { waiting: "PENDING", removed: "DISABLED" };

/** @param {HostStatus} status */
function troubles({ plugins, problems, warnings, still_mapped }) {
  const tools = state.offer?.tools ?? [];
  const ofViews = [...clients.values()].flatMap(({ plugin, tools: drawn, error }) => [
    ...(error ? [`client.js of ${plugin}: ${error}`] : []),
    ...drawn.filter((tool) => !tools.includes(tool)).map((tool) => `client.js of ${plugin} has a view for \`${tool}\`, and there is no such tool`),
  ]);
  const waits = plugins.filter((it) => it.waits_for.length).map((it) => `${it.id} waits for ${it.waits_for.map(waitText).join(", and ")}`);
  const mapped = still_mapped.map(({ library, reason }) => `${library} is still mapped: ${reason}`);
  return [
    problems.map(({ text }) => html`<pre class="problem">${text}</pre>`),
    [...warnings, ...waits, ...ofViews, ...mapped].map((text) => html`<p class="warning">${text}</p>`),
  ];
}

/** @param {HostEvent} event */
function happening({ at, changed, failed }) {
  const time = html`<time>${new Date(at).toLocaleTimeString()}</time>`;
  if (failed) {
    const { plugin, file, cause, serving } = failed;
    return html`<li>${time}${badge("FAILED", serving ? "rolled back" : "failed")}
      <p><b>${plugin ?? file ?? "The configuration"}</b>: ${cause}${serving && html` <small>Build ${serving} is still serving.</small>`}</p></li>`;
  }
  if (!changed) return undefined;
  const verbs = /** @type {const} */ (["swapped", "loaded", "removed", "restarted", "started", "waiting"]).filter((verb) => changed[verb].length);
  const named = (/** @type {string[]} */ ids) =>
    ids.length > 6 ? count(ids.length, "plugin") : ids.map((id) => (changed.builds[id] ? `${id} (${changed.builds[id]})` : id)).join(", ");
  const ms = changed.elapsed.secs * 1e3 + changed.elapsed.nanos / 1e6;
  return html`<li>${time}${badge(TINTS[verbs[0]] ?? "ACTIVE", verbs[0])}
    <p>${verbs.map((verb, index) => (index ? `; ${verb} ` : "") + named(changed[verb]))} <small>in ${ms.toFixed(1)} ms</small></p></li>`;
}

/** @param {HostStatus} status */
function table({ plugins, disabled }) {
  const sorted = plugins.toSorted((a, b) => Number(a.linked) - Number(b.linked));
  return html`<table>
    <thead><tr><th>Plugin</th><th>State</th><th>Build</th><th>Provides</th><th>On</th></tr></thead>
    <tbody>
      ${disabled.map((id) => html`<tr key=${id}><td>${link(id)}</td><td>${badge("DISABLED")}</td><td /><td /><td>${toggle(id, false)}</td></tr>`)}
      ${sorted.map((it) => html`<tr key=${it.state === "UNLOADING" ? it : it.id}>
        <td>${link(it.id)}</td><td>${badge(it.state)}</td><td>${it.linked ? "built in" : html`<code>${it.build}</code>`}</td>
        <td>${it.provides.join(", ")}</td><td>${!it.child && it.state !== "UNLOADING" && toggle(it.id, true)}</td>
      </tr>`)}
    </tbody>
  </table>`;
}

export function Plugins() {
  const [status, setStatus] = useState(/** @type {HostStatus | null} */ (null));
  const details = useRef(/** @type {HTMLElement | null} */ (null));
  // Each change to the plugins brings a new offer. A failure shows as a lost connection.
  useEffect(() => {
    const controller = new AbortController();
    request("/api/plugins/status", { signal: controller.signal }).then((response) => response.json()).then(setStatus, console.debug);
    return () => controller.abort();
  }, [state.offer]);
  useEffect(() => details.current?.focus(), [state.id, !status]);
  if (!status) return undefined;
  const states = [...status.plugins.map((it) => it.state), ...status.disabled.map(() => "DISABLED")];
  const tally = [...new Set(states)].map((name) => badge(name, `${states.filter((it) => it === name).length} ${name.toLowerCase()}`));
  return html`
    <header>${iconButton("menu", "Menu", () => update({ menu: true }))}<h1>Plugins</h1>${tally}</header>
    <div class="plugin-page">
      <div class="overview">
        <div aria-live="polite">${troubles(status)}</div>
        <h2>Dependencies <small>Each plugin stands to the right of those that it needs.</small></h2>
        <${Graph} status=${status} chosen=${state.id} />
        <h2>Recent changes</h2>
        ${status.recent.length ? html`<ol class="recent" tabindex="0">${status.recent.toReversed().map(happening)}</ol>` : html`<p>None yet.</p>`}
        <h2>All plugins</h2>
        ${table(status)}
      </div>
      ${state.id && html`<aside ref=${details} tabindex="-1" aria-label=${state.id}><${Details} status=${status} id=${state.id} /></aside>`}
    </div>`;
}
