// What every component is made of.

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
 * A component whose module is fetched at first use.
 * @param {() => Promise<any>} load @param {string} name
 */
export function lazy(load, name) {
  /** @type {any} */
  let module;
  return (/** @type {{fallback?: unknown}} */ props) => {
    const [, loaded] = useState();
    useEffect(() => void (module || load().then((found) => loaded((module = found)))), []);
    return module ? h(module[name], props) : props.fallback;
  };
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
