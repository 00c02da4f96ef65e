// Requests to the host.

import { update } from "./state.js";

/** Signing in leaves the key in the address. It is kept where only this origin can read it. */
export function takeKey() {
  if (!location.hash.startsWith("#key=")) return;
  localStorage.setItem("key", location.hash.slice(5));
  history.replaceState(null, "", "/");
}

/** @param {string} path @param {RequestInit} [options] */
export async function request(path, options) {
  // With a cache, Firefox has a second tab wait for the end of the stream that the first reads from the same address.
  const response = await fetch(path, { ...options, cache: "no-store", headers: { "tenon-key": localStorage.getItem("key") ?? "" } });
  if (!response.ok) throw new Error(await response.text(), { cause: response.status });
  return response;
}

/**
 * Does something, or shows why not and gives nothing.
 * @param {string} action @param {object} body @returns {Promise<{session: string} | void>}
 */
export async function act(action, body) {
  update({ toast: "" });
  try {
    return await (await request(`/api/${action}`, { method: "POST", body: JSON.stringify(body) })).json();
  } catch (error) {
    update({ toast: /** @type {Error} */ (error).message });
  }
}

/** @param {string} path @param {AbortSignal} signal @returns {AsyncGenerator<Update>} */
export async function* events(path, signal) {
  const reader = (await request(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  let line = "";
  for (let text; (text = (await reader?.read())?.value) !== undefined; ) {
    const [rest, ...lines] = text.split("\n");
    line += rest;
    for (const next of lines) {
      if (line.startsWith("data:") && !signal.aborted) yield JSON.parse(line.slice(5));
      line = next;
    }
  }
}
