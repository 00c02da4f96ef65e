// Requests to the host.

import { t } from "./i18n.js";
import { update } from "./state.js";

export const SIGNED_OUT = t("This page is signed out. Open the address that Tenon printed.");

/** Signing in leaves the key in the address. It is kept where only this origin can read it. */
export function takeKey() {
  if (!location.hash.startsWith("#key=")) return;
  localStorage.setItem("key", location.hash.slice(5));
  history.replaceState(null, "", "/");
}

/** Fails with a `TypeError` if the host does not answer. @param {string} path @param {RequestInit} [options] */
export async function request(path, options) {
  const headers = { "tenon-key": localStorage.getItem("key") ?? "" };
  // With a cache, Firefox has a second tab wait for the end of the stream that the first reads from the same address.
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch((error) => {
    throw options?.signal?.aborted ? error : new TypeError(t("Tenon does not answer. It may have stopped: look at its terminal."));
  });
  if (response.status === 401) throw new Error(SIGNED_OUT, { cause: 401 });
  if (!response.ok) throw new Error((await response.text()).trim(), { cause: response.status });
  return response;
}

/** @param {string} path @param {AbortSignal} [signal] */
export const get = async (path, signal) => (await request(`/api/${path}`, { signal })).json();

/** @param {string} action @param {object} body */
export const post = async (action, body) => (await request(`/api/${action}`, { method: "POST", body: JSON.stringify(body) })).json();

/**
 * Does something, or shows why not and gives nothing.
 * @param {string} action @param {object} body @returns {Promise<{session: string} | void>}
 */
export async function act(action, body) {
  update({ toast: "" });
  try {
    return await post(action, body);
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
