// Places the graph in columns, with each plugin to the right of all that it needs.
//
// A line that skips a column passes through a lane of its own there, so that it never seems to end at another box. All
// lines from one provider share their lanes.

import { plural, t } from "../i18n.js";
import { isHealthyBuiltIn } from "./entries.js";

const SLOT = { box: 36, lane: 7 };
const MAX_GAP = 30;
const SWEEPS = 4;

/** @param {string} id @param {string} state @returns {GraphNode} */
const create = (id, state, label = id) => ({ id, label, state, needs: [], left: [], right: [], column: -1, y: 0 });

/**
 * The boxes, and what each needs. The ids of those that are no plugin start with a space.
 * @param {Entry[]} entries @param {string} chosen @param {boolean} isFolded
 */
function connect(entries, chosen, isFolded) {
  /** @type {Map<string, GraphNode>} */
  const nodes = new Map();
  /** @param {string} id @param {string} state @param {string} [label] */
  const node = (id, state, label) => {
    const found = nodes.get(id) ?? create(id, state, label);
    nodes.set(id, found);
    return found;
  };
  // A provider that runs goes before one that is switched off.
  const ranked = entries.toSorted((a, b) => Number(Boolean(a.plugin)) - Number(Boolean(b.plugin)));
  const providers = new Map(ranked.flatMap((entry) => entry.provides.map((service) => [service, entry])));
  const shown = entries.filter((entry) => !isFolded || !isHealthyBuiltIn(entry) || entry.id === chosen);
  for (const { id, state, plugin } of shown) {
    /** @param {string} service */
    const source = (service) => {
      const provider = providers.get(service);
      if (provider) return node(provider.id, provider.state);
      const isMissing = plugin?.waits_for.some((wait) => wait.service === service);
      return isMissing ? node(` ${service}`, "MISSING", `${service}?`) : node(" ", "HOST", t("the host"));
    };
    node(id, state).needs = [...new Set(plugin?.inject.map(source))];
  }
  const folded = entries.filter(({ id }) => !nodes.has(id)).length;
  if (folded) node("  ", "FOLDED", plural(folded, "{count} more built-in", "{count} more built-ins"));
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

/** Adds the lanes to `columns`, and gives each need's way through them. @param {GraphNode[][]} columns */
function route(columns) {
  /** @param {GraphNode} from @param {GraphNode} to */
  const join = (from, to) => (from.right.push(to), to.left.push(from), to);
  /** @param {GraphNode} from */
  const extend = (from) => {
    const lane = { ...create(from.id, "LANE"), column: from.column + 1 };
    columns[lane.column].push(lane);
    return join(from, lane);
  };
  return columns.flat().flatMap((to) =>
    to.needs.map((from) => {
      const way = [from];
      for (let last = from; last.column + 1 < to.column; way.push(last)) last = last.right.find(({ state }) => state === "LANE") ?? extend(last);
      return [...way, join(way[way.length - 1], to)];
    }),
  );
}

/** @param {GraphNode} node */
const slot = ({ state }) => (state === "LANE" ? SLOT.lane : SLOT.box);
/** @param {GraphNode[]} column */
const extent = (column) => column.reduce((sum, node) => sum + slot(node), 0);

/** Sorts a column by where its neighbours on one side are, which untangles the lines. @param {GraphNode[]} column @param {"left" | "right"} side @param {number} height */
function stack(column, side, height) {
  const pull = (/** @type {GraphNode} */ node) => (node[side].length ? node[side].reduce((sum, { y }) => sum + y, 0) / node[side].length : node.y);
  const gap = Math.min(MAX_GAP, (height - extent(column)) / column.length);
  let top = (height - extent(column) - gap * (column.length - 1)) / 2;
  for (const node of column.sort((a, b) => pull(a) - pull(b))) {
    node.y = top + slot(node) / 2;
    top += slot(node) + gap;
  }
}

/** @param {Entry[]} entries @param {string} chosen @param {boolean} isFolded */
export function layOut(entries, chosen, isFolded) {
  const nodes = connect(entries, chosen, isFolded);
  const columns = Array.from({ length: Math.max(0, ...nodes.map(depth)) + 1 }, (_, index) => nodes.filter(({ column }) => column === index));
  const ways = route(columns);
  const height = Math.max(...columns.map(extent));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns.toReversed()) stack(column, "right", height);
    for (const column of columns) stack(column, "left", height);
  }
  return { nodes, ways, columns, height };
}
