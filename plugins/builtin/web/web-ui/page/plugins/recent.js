// The host's last swaps, rollbacks and failures.

import { language, plural, t } from "../i18n.js";
import { html } from "../ui.js";
import { badge } from "./parts.js";

const MAX_NAMED = 6;

const CHANGES = /** @type {const} */ ([
  { key: "swapped", verb: t("swapped"), tint: "ACTIVE" },
  { key: "loaded", verb: t("loaded"), tint: "ACTIVE" },
  { key: "removed", verb: t("removed"), tint: "DISABLED" },
  { key: "restarted", verb: t("restarted"), tint: "ACTIVE" },
  { key: "started", verb: t("started"), tint: "ACTIVE" },
  { key: "waiting", verb: t("waiting"), tint: "PENDING" },
]);

/** @param {Problem} problem */
const failure = ({ plugin, file, cause, serving }) =>
  html`${badge("FAILED", serving ? t("rolled back") : t("failed"))}
    <p><b>${plugin ?? file ?? t("The configuration")}</b>: ${cause}${serving && html` <small>${t("Build {build} is still serving.", { build: serving })}</small>`}</p>`;

/** @param {NonNullable<HostEvent["changed"]>} changed */
function change(changed) {
  /** @param {string} id */
  const withBuild = (id) => (changed.builds[id] && changed.builds[id] !== "linked" ? `${id} (${changed.builds[id]})` : id);
  /** @param {string[]} ids */
  const named = (ids) => (ids.length > MAX_NAMED ? plural(ids.length, "{count} plugin", "{count} plugins") : ids.map(withBuild).join(", "));
  const [first, ...others] = CHANGES.filter(({ key }) => changed[key].length);
  const ms = changed.elapsed.secs * 1e3 + changed.elapsed.nanos / 1e6;
  return first && html`${badge(first.tint, first.verb)}
    <p>${named(changed[first.key])}${others.map(({ key, verb }) => `; ${verb} ${named(changed[key])}`)} <small>${t("in {ms} ms", { ms: ms.toFixed(1) })}</small></p>`;
}

/** @param {HostEvent[]} events */
export function recent(events) {
  /** @param {HostEvent} event */
  const item = ({ at, changed, failed }) => html`<li><time>${new Date(at).toLocaleTimeString(language)}</time>${failed ? failure(failed) : changed && change(changed)}</li>`;
  return events.length ? html`<ol class="recent" tabindex="0">${events.toReversed().map(item)}</ol>` : html`<p>${t("None yet.")}</p>`;
}
