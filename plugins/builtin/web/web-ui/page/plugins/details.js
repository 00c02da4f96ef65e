// One plugin: its state, build, config and registrations.

import { t } from "../i18n.js";
import { html, iconButton } from "../ui.js";
import { clients } from "../views.js";
import { useHost } from "./entries.js";
import { badge, link, notes, toggle } from "./parts.js";

/** @param {Registration[]} all @returns {unknown} */
const registrations = (all) => html`<ul>${all.map(({ label, members }) => html`<li>${label}${members && registrations(members)}</li>`)}</ul>`;

/** @param {PluginRow} plugin @param {Entry[]} entries @param {boolean} takesConfig */
function describe(plugin, entries, takesConfig) {
  const { id, name, version, build, file, config, inject, provides, effects } = plugin;
  const users = entries.filter((other) => other.id !== id && other.plugin?.inject.some((service) => provides.includes(service)));
  const facts = [
    [t("Plugin"), `${name} ${version}`],
    [t("Build"), plugin.linked ? t("built in") : html`<code>${build}</code>`],
    [t("Library"), file],
    [t("Needs"), inject.join(", ")],
    [t("Provides"), provides.join(", ")],
    [t("Used by"), users.length > 0 && users.map((user, index) => [index ? ", " : "", link(user.id)])],
    [t("Draws"), clients.get(name)?.tools.join(", ")],
  ];
  return html`
    <dl>${facts.map(([term, value]) => value && html`<dt>${term}</dt><dd>${value}</dd>`)}</dl>
    <h3>${t("Config")}${takesConfig && html`<a href="#/settings/${encodeURIComponent(id)}">${t("Change")}</a>`}</h3>
    ${config ? html`<pre tabindex="0">${JSON.stringify(config, null, 2)}</pre>` : html`<p>${t("The defaults.")}</p>`}
    <h3>${t("Registrations")}</h3>
    ${effects.length ? registrations(effects) : html`<p>${t("None.")}</p>`}`;
}

/** @param {{entries: Entry[], id: string}} props */
export function Details({ entries, id }) {
  const entry = entries.find((it) => it.id === id);
  const schemas = useHost("schemas") ?? {};
  return html`
    <div class="title">
      <h2>${id}</h2>${entry && [badge(entry.state), toggle(entry)]}
      ${iconButton("failed", t("Close"), () => (location.hash = "#/plugins"))}
    </div>
    ${entry ? notes(entry.notes) : html`<p>${t("There is no such plugin.")}</p>`}
    ${entry?.plugin && describe(entry.plugin, entries, Object.hasOwn(schemas, id))}`;
}
