// What every component is made of.

import { t } from "./i18n.js";
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";
import { useEffect, useState } from "./vendor/hooks.js";

export * from "./vendor/hooks.js";
export const html = htm.bind(h);

/** @param {string} name */
export const icon = (name) => html`<svg class="icon ${name}" viewBox="0 0 24 24" aria-hidden="true"><use href="#i-${name}" /></svg>`;

/** @param {string} name @param {string} label @param {() => unknown} onClick */
export const iconButton = (name, label, onClick) =>
  html`<button type="button" class="quiet ${name}" title=${label} aria-label=${label} onClick=${onClick}>${icon(name)}</button>`;

/**
 * A hook that gives a module, which is fetched when it is first needed: `undefined` until then, and `null` if that failed.
 * @template Module @param {() => Promise<Module>} load
 */
export function lazyModule(load) {
  /** @type {Module | undefined} */
  let module;
  return function useModule(isNeeded = true) {
    const [outcome, setOutcome] = useState(/** @type {Module | null | undefined} */ (module));
    useEffect(() => {
      if (isNeeded && !outcome) load().then((found) => setOutcome((module = found)), () => setOutcome(null));
    }, [isNeeded]);
    return module ?? outcome;
  };
}

/**
 * A component whose module is fetched at first use.
 * @param {() => Promise<any>} load @param {string} name
 */
export function lazy(load, name) {
  const useModule = lazyModule(load);
  return (/** @type {{fallback?: unknown}} */ props) => {
    const module = useModule();
    if (module) return h(module[name], props);
    // A browser does not fetch a module again that it has once failed to.
    const reload = html`<p class="missing">${t("This part of the page did not load.")} <button onClick=${() => location.reload()}>${t("Reload")}</button></p>`;
    return props.fallback ?? (module === null && reload);
  };
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return t("{ms} ms", { ms: Math.round(ms) });
  if (ms < 60_000) return t("{seconds} s", { seconds: (ms / 1000).toFixed(1) });
  return t("{minutes} min {seconds} s", { minutes: Math.floor(ms / 60_000), seconds: Math.floor(ms / 1000) % 60 });
}
