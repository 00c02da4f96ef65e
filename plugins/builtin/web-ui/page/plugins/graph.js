// Who needs whom, in columns: a plugin stands to the right of all that it needs.

import { html, useMemo, useState } from "../ui.js";
import { address } from "./details.js";

const [WIDTH, HEIGHT, COLUMN, ROW] = [146, 24, 186, 29];
const MAX_LABEL = 19;

/** @param {HostStatus} status @returns {GraphNode[]} */
function connect({ plugins, disabled }) {
  /** @type {Map<string, GraphNode>} */
  const nodes = new Map();
  /** @param {string} id @param {string} state */
  const node = (id, state, label = id) => {
    const found = nodes.get(id) ?? { id, label, state, needs: [], column: -1, row: 0 };
    nodes.set(id, found);
    return found;
  };
  const live = plugins.filter(({ state }) => state !== "UNLOADING");
  const providers = new Map(live.flatMap((plugin) => plugin.provides.map((service) => [service, plugin])));
  for (const plugin of live) {
    /** @param {string} service */
    const source = (service) => {
      const provider = providers.get(service);
      if (provider) return node(provider.id, provider.state);
      const isMissing = plugin.waits_for.some((wait) => wait.service === service);
      return isMissing ? node(` ${service}`, "MISSING", `${service}?`) : node(" ", "HOST", "the host");
    };
    node(plugin.id, plugin.state).needs = [...new Set(plugin.inject.map(source))];
  }
  for (const id of disabled) node(id, "DISABLED");
  return [...nodes.values()];
}

/** A cycle is cut where it is first met again. @param {GraphNode} node @returns {number} */
function depth(node) {
  if (node.column < 0) {
    node.column = 0;
    node.column = Math.max(-1, ...node.needs.map(depth)) + 1;
  }
  return node.column;
}

/** Each column is sorted by where its needs are, which untangles the lines. @param {GraphNode[]} nodes */
function arrange(nodes) {
  const columns = Array.from({ length: Math.max(0, ...nodes.map(depth)) + 1 }, (_, index) => nodes.filter(({ column }) => column === index));
  const rows = Math.max(1, ...columns.map(({ length }) => length));
  const pull = (/** @type {GraphNode} */ { needs }) => needs.reduce((sum, { row }) => sum + row / needs.length, 0);
  for (const column of columns) {
    const step = Math.min(2, rows / column.length);
    column.sort((a, b) => pull(a) - pull(b)).forEach((node, index) => (node.row = (rows - 1) / 2 + (index - (column.length - 1) / 2) * step));
  }
  return { nodes, width: (columns.length - 1) * COLUMN + WIDTH, height: rows * ROW };
}

/** @param {GraphNode} from @param {GraphNode} to */
function curve(from, to) {
  const [x1, x2] = [from.column * COLUMN + WIDTH, to.column * COLUMN];
  const [y1, y2] = [from, to].map(({ row }) => row * ROW + HEIGHT / 2);
  return `M${x1} ${y1}C${x1 + 30} ${y1} ${x2 - 30} ${y2} ${x2} ${y2}`;
}

/** @param {{status: HostStatus, chosen: string}} props */
export function Graph({ status, chosen }) {
  const { nodes, width, height } = useMemo(() => arrange(connect(status)), [status]);
  const [pointed, point] = useState("");
  const focus = nodes.find(({ id }) => id === (pointed || chosen));
  const edges = nodes.flatMap((to) => to.needs.map((from) => ({ from, to })));
  // A need that another need has too is only drawn for the plugin in focus.
  const direct = edges.filter(({ from, to }) => from.state !== "ACTIVE" || !to.needs.some((other) => other.needs.includes(from)));
  const lit = edges.filter(({ from, to }) => focus === from || focus === to);
  /** @param {GraphNode} node */
  const box = (node) => {
    const { id, label, state, column, row, needs } = node;
    const isNear = !focus || focus === node || needs.includes(focus) || focus.needs.includes(node);
    return html`<a key=${id} href=${id.startsWith(" ") ? undefined : address(id)} tabindex="-1" class="${state} ${isNear ? "" : "far"} ${focus === node ? "lit" : ""}"
      transform="translate(${column * COLUMN} ${row * ROW})" onPointerEnter=${() => point(id)} onPointerLeave=${() => point("")}>
      <title>${label}: ${state.toLowerCase()}</title>
      <rect width=${WIDTH} height=${HEIGHT} rx="7" /><circle cx="12" cy=${HEIGHT / 2} r="3.5" />
      <text x="22" y="16">${label.length > MAX_LABEL ? `${label.slice(0, MAX_LABEL - 1)}…` : label}</text>
    </a>`;
  };
  return html`<div class="graph" tabindex="0" role="group" aria-label="Dependency graph">
    <svg viewBox="-2 -2 ${width + 4} ${height}" style="min-width:${width * 0.66}px;max-width:${width}px">
      <g>${direct.map(({ from, to }) => html`<path d=${curve(from, to)} class=${from.state} />`)}</g>
      <g>${nodes.map(box)}</g>
      <g>${lit.map(({ from, to }) => html`<path d=${curve(from, to)} class="lit" />`)}</g>
    </svg>
  </div>`;
}
