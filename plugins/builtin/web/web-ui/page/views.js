// Plugins' browser halves. Their code only ever runs in sandboxed frames.

import { request } from "./api.js";
import { update } from "./state.js";

const PATIENCE_MS = 10_000;

/** @type {Map<string, Client>} */
export const clients = new Map();
/** Each plugin's build, in the order of their names. @type {Dictionary<string>} */
let wanted = {};

/** @param {string} tool */
export const clientFor = (tool) => Object.keys(wanted).map((plugin) => clients.get(plugin)).find((client) => client?.tools.includes(tool));

/**
 * Runs `source` in a new frame in `parent`.
 * @param {HTMLElement} parent @param {string} source @param {(report: FrameReport) => void} listen
 */
export function openFrame(parent, source, listen) {
  const frame = document.createElement("iframe");
  const { port1: port, port2 } = new MessageChannel();
  const timer = setTimeout(() => listen({ error: "it did not start in time" }), PATIENCE_MS);
  frame.setAttribute("sandbox", "allow-scripts");
  frame.src = "/ui/frame";
  frame.addEventListener("load", () => frame.contentWindow?.postMessage(source, "*", [port2]), { once: true });
  port.addEventListener("message", ({ data }) => (clearTimeout(timer), listen(data ?? {})));
  port.start();
  parent.append(frame);
  return { frame, port, close: () => (clearTimeout(timer), port.close(), frame.remove()) };
}

/** @param {Client} client @param {unknown} error */
export function report(client, error) {
  client.error = String(error).slice(0, 2000);
  console.warn(`client.js of ${client.plugin}: ${client.error}`);
  update();
}

/** Learns which tools a build has views for. @param {string} plugin @param {string} build */
async function load(plugin, build) {
  /** @type {Client} */
  const client = { plugin, build, source: "", tools: [] };
  try {
    client.source = await (await request(`/plugins/${plugin}/client.js`)).text();
    client.tools = await new Promise((resolve, reject) => {
      const { frame, close } = openFrame(document.body, client.source, ({ tools, error }) => {
        close();
        if (Array.isArray(tools)) resolve(tools.map(String));
        else reject(error);
      });
      frame.hidden = true;
    });
  } catch (error) {
    // A lost connection is not the plugin's fault, and the next offer tries again.
    if (error instanceof TypeError) return void delete wanted[plugin];
    report(client, error);
  }
  if (wanted[plugin] === build) clients.set(plugin, client);
}

/** @param {Offer} offer */
export async function syncClients(offer) {
  const changed = Object.entries(offer.clients).filter(([plugin, build]) => wanted[plugin] !== build);
  wanted = { ...offer.clients };
  for (const plugin of clients.keys()) if (!Object.hasOwn(wanted, plugin)) clients.delete(plugin);
  await Promise.all(changed.map(([plugin, build]) => load(plugin, build).then(() => update())));
  update();
}
