// The live tree of plugins: the user's own first, and of the built-ins those that need a look.

import { t } from "../i18n.js";
import { state, update } from "../state.js";
import { html, iconButton, useEffect, useRef, useState } from "../ui.js";
import { Details } from "./details.js";
import { entriesOf, isHealthyBuiltIn, useHost } from "./entries.js";
import { Graph } from "./graph.js";
import { badge, link, notes, stateName, toggle } from "./parts.js";
import { recent } from "./recent.js";

/** A row's place does not depend on its state, so that a switch stays under the pointer. @param {Entry[]} entries */
const list = (entries) =>
  html`<ul class="entries">${entries.map((entry) => html`<li key=${entry.id} data-plugin=${entry.id}>
    <div class="entry">${link(entry.id)}<small>${entry.provides.join(", ")}</small>${badge(entry.state)}${toggle(entry)}</div>
    ${notes(entry.notes)}
  </li>`)}</ul>`;

/** @param {Entry[]} entries */
function tally(entries) {
  const states = entries.map((entry) => entry.state);
  return [...new Set(states)].sort().map((name) => badge(name, t("{count} {state}", { count: states.filter((it) => it === name).length, state: stateName(name) })));
}

/** @param {boolean} isFolded @param {(isFolded: boolean) => void} setFolded */
const foldButton = (isFolded, setFolded) =>
  html`<button aria-expanded=${!isFolded} onClick=${() => setFolded(!isFolded)}>${isFolded ? t("Show all") : t("Show fewer")}</button>`;

export function Plugins() {
  /** @type {HostStatus | null} */
  const status = useHost("status");
  const [isListFolded, foldList] = useState(true);
  const [isGraphFolded, foldGraph] = useState(true);
  /** The built-ins that have needed a look during this visit. One that is switched on again does not fold away. */
  const noticed = useRef(new Set()).current;
  const details = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => details.current?.focus(), [state.id, !status]);
  if (!status) return undefined;

  const { entries, general } = entriesOf(status);
  for (const entry of entries) if (!isHealthyBuiltIn(entry)) noticed.add(entry.id);
  const own = entries.filter(({ builtIn }) => !builtIn);
  const builtIns = entries.filter(({ builtIn }) => builtIn);
  const shown = builtIns.filter(({ id }) => !isListFolded || noticed.has(id));
  const folded = builtIns.length - shown.length;
  return html`
    <header>${iconButton("menu", t("Menu"), () => update({ menu: true }))}<h1>${t("Plugins")}</h1>${tally(entries)}</header>
    <div class="plugin-page">
      <div class="overview">
        <div aria-live="polite">${notes(general)}</div>
        <h2>${t("Your plugins")}</h2>
        ${own.length ? list(own) : html`<p>${t("None yet. To add one, run: tenon plugin add --profile web SOURCE")}</p>`}
        <h2 class="built-ins">${t("Built in")}${foldButton(isListFolded, foldList)}${folded > 0 && html`<small>${t("{count} folded, all running well", { count: folded })}</small>`}</h2>
        ${shown.length > 0 && list(shown)}
        <h2 class="dependencies">${t("Dependencies")}${foldButton(isGraphFolded, foldGraph)}<small>${t("Each plugin stands to the right of those that it needs.")}</small></h2>
        <${Graph} entries=${entries} chosen=${state.id} isFolded=${isGraphFolded} unfold=${() => foldGraph(false)} />
        <h2>${t("Recent changes")}</h2>
        ${recent(status.recent)}
      </div>
      ${state.id && html`<aside ref=${details} tabindex="-1" aria-label=${state.id}><${Details} entries=${entries} id=${state.id} /></aside>`}
    </div>`;
}
