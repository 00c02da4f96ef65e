// The providers' keys, and the plugins' configs.

import { post } from "../api.js";
import { t } from "../i18n.js";
import { useHost } from "../plugins/entries.js";
import { badge } from "../plugins/parts.js";
import { state, update } from "../state.js";
import { html, iconButton, useEffect, useRef } from "../ui.js";
import { ConfigForm } from "./config.js";
import { useSubmit } from "./submit.js";

/** @param {{provider: string} & Setup["keys"][string]} props */
function KeyForm({ provider, name, missing, source, writable }) {
  const { submit, outcome } = useSubmit(async (form) => {
    await post("chat/key", { provider, key: new FormData(form).get("key") });
    form.reset();
    return t("Saved. The next request uses it.");
  });
  const field = html`<div class="entering">
    <input type="password" name="key" aria-label=${t("Key for {provider}", { provider })} placeholder=${missing ? t("Paste a key") : t("Paste a new key")} autocomplete="off" required />
    <button>${t("Save key")}</button>
  </div>`;
  return html`<form class="field" data-provider=${provider} onSubmit=${submit}>
    <div>
      <b>${provider}</b> ${missing ? badge("DISABLED", t("no key")) : badge("ACTIVE", t("has a key"))}
      <p title=${source}><code>${name}</code></p>
    </div>
    ${writable ? field : html`<p>${t("It is set in the environment, which goes first. To change it here, start Tenon without that variable.")}</p>`}
    ${outcome}
  </form>`;
}

function Configs() {
  /** @type {HostStatus | null} */
  const status = useHost("status");
  /** @type {Dictionary<Schema> | null} */
  const schemas = useHost("schemas");
  const chooser = useRef(/** @type {HTMLElement | null} */ (null));
  const isReady = Boolean(status && schemas);
  useEffect(() => void (state.id && chooser.current?.scrollIntoView()), [isReady]);
  if (!status || !schemas) return undefined;

  const rows = status.plugins.filter(({ id, state: now }) => Object.hasOwn(schemas, id) && now !== "UNLOADING");
  const chosen = rows.find(({ id }) => id === state.id);
  /** @param {string} label @param {PluginRow[]} members */
  const group = (label, members) => members.length > 0 && html`<optgroup label=${label}>${members.map(({ id }) => html`<option value=${id}>${id}</option>`)}</optgroup>`;
  const choose = (/** @type {{target: HTMLSelectElement}} */ { target }) => location.replace(`#/settings/${encodeURIComponent(target.value)}`);
  return html`
    <h2 ref=${chooser}>${t("Plugin config")}</h2>
    <p>${t("Changes take effect together, without a restart. If the plugin refuses them, it keeps running as it was. An empty field means the default.")}</p>
    <select aria-label=${t("Plugin")} value=${chosen?.id ?? ""} onChange=${choose}>
      <option value="">${t("Choose a plugin…")}</option>
      ${group(t("Your plugins"), rows.filter(({ linked }) => !linked))}
      ${group(t("Built in"), rows.filter(({ linked }) => linked))}
    </select>
    ${chosen && html`<${ConfigForm} key=${chosen.id} id=${chosen.id} schema=${schemas[chosen.id]} config=${chosen.config} />`}`;
}

export function Settings() {
  const keys = Object.entries((state.offer?.chat && state.setup?.keys) || {});
  return html`
    <header>${iconButton("menu", t("Menu"), () => update({ menu: true }))}<h1>${t("Settings")}</h1></header>
    <div class="settings-page"><div>
      ${keys.length > 0 && html`
        <h2>${t("API keys")}</h2>
        <p>${t("A key is kept in a private file in Tenon's home folder, sent only to its provider, and never shown again.")}</p>
        <div class="keys">${keys.map(([provider, key]) => html`<${KeyForm} key=${provider} provider=${provider} ...${key} />`)}</div>`}
      <${Configs} />
    </div></div>`;
}
