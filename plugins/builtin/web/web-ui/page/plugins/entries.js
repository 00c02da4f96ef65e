// The host's status as one entry for each plugin, with all that is wrong with it.

import { get } from "../api.js";
import { t } from "../i18n.js";
import { state } from "../state.js";
import { useEffect, useState } from "../ui.js";
import { clients } from "../views.js";
import { stateName } from "./parts.js";

/** What `/api/plugins/NAME` gives. Each change to the plugins brings a new offer, and a failure shows as a lost connection. @param {string} name */
export function useHost(name) {
  const [answer, setAnswer] = useState(/** @type {any} */ (null));
  useEffect(() => {
    const controller = new AbortController();
    get(`plugins/${name}`, controller.signal).then(setAnswer, console.debug);
    return () => controller.abort();
  }, [state.offer]);
  return answer;
}

/** @param {Entry} entry */
export const isHealthyBuiltIn = (entry) => entry.builtIn && entry.state === "ACTIVE" && !entry.notes.length;

/** @param {Wait} wait @param {HostStatus} status */
function waitText({ service, provider, near, cycle }, status) {
  if (cycle.length) return t("It waits for `{service}`, in a cycle: {cycle}", { service, cycle: [...cycle, cycle[0]].join(" → ") });
  const off = status.disabled_rows.find(({ provides }) => provides.includes(service));
  const [id, now] = provider ?? (off ? [off.id, "DISABLED"] : []);
  if (now) return t("It waits for `{service}`, whose provider {id} is {state}.", { service, id, state: stateName(now) });
  if (near) return t("It waits for `{service}`, which nothing provides. Did you mean `{near}`?", { service, near });
  return t("It waits for `{service}`, which nothing provides.", { service });
}

/** @param {Problem} problem @returns {Entry["notes"][0]} */
function noteOf({ cause, serving, text }) {
  const still = serving ? `\n${t("Build {build} is still serving.", { build: serving })}` : "";
  return { kind: "problem", text: cause + still, details: text };
}

/** @param {PluginRow} plugin @param {HostStatus} status */
function warningsOf({ name, waits_for }, status) {
  const warnings = waits_for.map((wait) => waitText(wait, status));
  const client = clients.get(name);
  if (client?.error) warnings.push(`client.js: ${client.error}`);
  for (const tool of client?.tools ?? []) {
    if (!state.offer?.tools.includes(tool)) warnings.push(t("Its client.js has a view for `{tool}`, and there is no such tool.", { tool }));
  }
  return [...warnings, ...stillMapped(status).filter(({ plugin }) => plugin === name).map(({ text }) => text)];
}

/** One line for the old builds of each plugin that stay for one reason. @param {HostStatus} status */
function stillMapped(status) {
  /** @type {Map<string, {plugin: string, library: string, reason: string, count: number}>} */
  const groups = new Map();
  for (const { library, reason } of status.still_mapped) {
    const [plugin] = library.split(" ");
    const key = `${plugin} ${reason}`;
    groups.set(key, { plugin, library, reason, count: (groups.get(key)?.count ?? 0) + 1 });
  }
  return [...groups.values()].map(({ plugin, library, reason, count }) => ({
    plugin,
    text: count === 1
      ? t("{library} is still mapped: {reason}", { library, reason })
      : t("{count} builds of {plugin} are still mapped: {reason}", { count, plugin, reason }),
  }));
}

/** The entries by id, and the notes that are about no one plugin. @param {HostStatus} status */
export function entriesOf(status) {
  /** @type {Map<string, Entry>} */
  const entries = new Map();
  for (const id of status.disabled) {
    const { linked = false, provides = [] } = status.disabled_rows.find((row) => row.id === id) ?? {};
    entries.set(id, { id, state: "DISABLED", builtIn: linked, canSwitch: true, provides, notes: [] });
  }
  // An instance that is retiring comes after the one that has its place.
  for (const plugin of status.plugins) {
    const { id, linked, child, provides } = plugin;
    if (entries.has(id)) continue;
    const notes = warningsOf(plugin, status).map((text) => /** @type {const} */ ({ kind: "warning", text }));
    entries.set(id, { id, state: plugin.state, builtIn: linked, canSwitch: !child && plugin.state !== "UNLOADING", provides, plugin, notes });
  }

  /** @type {Entry["notes"]} */
  const general = [];
  for (const problem of status.problems) {
    const id = problem.plugin ?? problem.file?.split(/[\\/]/).at(-1);
    if (id && !entries.has(id)) entries.set(id, { id, state: "FAILED", builtIn: false, canSwitch: false, provides: [], notes: [] });
    (entries.get(id ?? "")?.notes ?? general).push(noteOf(problem));
  }
  for (const { plugin, notes } of entries.values()) {
    if (plugin?.failure && !notes.some(({ kind }) => kind === "problem")) notes.push({ kind: "problem", text: plugin.failure.message });
  }
  for (const warning of status.warnings) {
    const [headline, ...more] = warning.replace(/^warning: /, "").split("\n");
    general.push({ kind: "warning", text: headline, details: more.length ? warning : undefined });
  }
  for (const { plugin: name, text } of stillMapped(status)) {
    if (!status.plugins.some((plugin) => plugin.name === name)) general.push({ kind: "warning", text });
  }
  return { entries: [...entries.values()].sort((a, b) => a.id.localeCompare(b.id)), general };
}
