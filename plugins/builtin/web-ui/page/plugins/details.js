// One plugin: its state, build, config and registrations.

import { act } from "../api.js";
import { html, iconButton } from "../ui.js";
import { clients } from "../views.js";

/** The rows without which this page cannot switch anything on again. */
const LIFELINE = ["web-server", "web-ui"];

/** @param {string} id */
export const address = (id) => `#/plugins/${encodeURIComponent(id)}`;

/** @param {string} id */
export const link = (id) => html`<a href=${address(id)}>${id}</a>`;

/** @param {string} state */
export const badge = (state, text = state.toLowerCase()) => html`<span class="badge ${state}">${text}</span>`;

/** It moves when the host says so, not when it is clicked. @param {string} id @param {boolean} isOn */
export function toggle(id, isOn) {
  const warning = `This page goes with ${id}. To get it back, run: tenon plugin enable ${id} --profile web`;
  const flip = () => (!isOn || !LIFELINE.includes(id) || confirm(warning)) && act("plugins/switch", { id, enabled: !isOn });
  return html`<button class="switch" role="switch" aria-checked=${isOn} aria-label="Enable ${id}" onClick=${flip} />`;
}

/** @param {Wait} wait */
export function waitText({ service, provider, near, cycle }) {
  if (cycle.length) return `\`${service}\`, in a cycle: ${[...cycle, cycle[0]].join(" → ")}`;
  if (provider) return `\`${service}\`, whose provider ${provider[0]} is ${provider[1].toLowerCase()}`;
  return `\`${service}\`, which nothing provides${near ? `; did you mean \`${near}\`?` : ""}`;
}

/** @param {Registration[]} all @returns {unknown} */
const registrations = (all) => html`<ul>${all.map(({ label, members }) => html`<li>${label}${members && registrations(members)}</li>`)}</ul>`;

/** @param {PluginRow} plugin @param {HostStatus} status */
function describe(plugin, { plugins, problems }) {
  const { id, name, version, build, file, config, failure, inject, provides, effects } = plugin;
  const users = plugins.filter((other) => other.id !== id && other.inject.some((service) => provides.includes(service)));
  const facts = {
    Plugin: `${name} ${version}`,
    Build: plugin.linked ? "built in" : html`<code>${build}</code>`,
    File: file,
    Needs: inject.join(", "),
    Provides: provides.join(", "),
    "Used by": users.length > 0 && users.map((user, index) => [index ? ", " : "", link(user.id)]),
    Draws: clients.get(name)?.tools.join(", "),
  };
  return html`
    ${failure && html`<pre class="problem">${failure.stage}: ${failure.message}</pre>`}
    ${!failure && problems.filter((problem) => problem.plugin === id).map(({ text }) => html`<pre class="problem">${text}</pre>`)}
    ${plugin.waits_for.map((wait) => html`<p class="warning">It waits for ${waitText(wait)}</p>`)}
    <dl>${Object.entries(facts).map(([term, value]) => value && html`<dt>${term}</dt><dd>${value}</dd>`)}</dl>
    <h3>Config</h3>
    ${config ? html`<pre tabindex="0">${JSON.stringify(config, null, 2)}</pre>` : html`<p>The defaults.</p>`}
    <h3>Registrations</h3>
    ${effects.length ? registrations(effects) : html`<p>None.</p>`}`;
}

/** @param {{status: HostStatus, id: string}} props */
export function Details({ status, id }) {
  const plugin = status.plugins.find((it) => it.id === id);
  const isOff = status.disabled.includes(id);
  return html`
    <div class="title">
      <h2>${id}</h2>${(plugin || isOff) && badge(plugin?.state ?? "DISABLED")}
      ${(isOff || (plugin && !plugin.child)) && toggle(id, !isOff)}
      ${iconButton("failed", "Close", () => (location.hash = "#/plugins"))}
    </div>
    ${plugin ? describe(plugin, status) : html`<p>${isOff ? "It is switched off." : "There is no such plugin."}</p>`}`;
}
