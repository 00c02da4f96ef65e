// What the list of plugins and one plugin's details both show.

import { act } from "../api.js";
import { t } from "../i18n.js";
import { update } from "../state.js";
import { html } from "../ui.js";

/** The rows without which this page cannot switch anything on again. */
const LIFELINE = ["web-server", "web-ui"];

/** @type {Dictionary<string>} */
const STATES = {
  ACTIVE: t("active"),
  PENDING: t("waiting"),
  LOADING: t("starting"),
  UNLOADING: t("stopping"),
  FAILED: t("failed"),
  DISABLED: t("switched off"),
};

/** The rows whose switch the host has yet to answer. @type {Set<string>} */
const switching = new Set();

/** @param {string} state */
export const stateName = (state) => STATES[state] ?? state.toLowerCase();

/** @param {string} id */
export const address = (id) => `#/plugins/${encodeURIComponent(id)}`;

/** @param {string} id */
export const link = (id) => html`<a href=${address(id)}>${id}</a>`;

/** @param {string} state */
export const badge = (state, text = stateName(state)) => html`<span class="badge ${state}">${text}</span>`;

/** @param {Entry["notes"]} all */
export const notes = (all) =>
  all.map(({ kind, text, details }) => html`<div class=${kind}>
    <p>${text}</p>
    ${details && html`<details><summary>${t("The whole message")}</summary><pre tabindex="0">${details}</pre></details>`}
  </div>`);

/** It moves when the host says so, not when it is clicked. @param {Entry} entry */
export function toggle({ id, state, canSwitch }) {
  const isOn = state !== "DISABLED";
  /** @param {MouseEvent} click */
  async function flip({ detail: clicks }) {
    if (clicks > 1 || switching.has(id)) return;
    const warning = t("This page goes with {id}. To get it back, run: tenon plugin enable {id} --profile web", { id });
    if (isOn && LIFELINE.includes(id) && !confirm(warning)) return;
    switching.add(id);
    await act("plugins/switch", { id, enabled: !isOn });
    switching.delete(id);
    update();
  }
  return canSwitch && html`<button class="switch" role="switch" aria-checked=${isOn} aria-busy=${switching.has(id)} aria-label=${t("Enable {id}", { id })} onClick=${flip} />`;
}
