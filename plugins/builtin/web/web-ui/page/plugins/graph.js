// Who needs whom.

import { t } from "../i18n.js";
import { html, useMemo, useState } from "../ui.js";
import { address, stateName } from "./parts.js";
import { layOut } from "./layout.js";

const [WIDTH, HEIGHT, GUTTER] = [176, 28, 44];
const COLUMN = WIDTH + GUTTER;
const MAX_LABEL = 20;

/** From one column to the next, and across it if that is a lane. @param {GraphNode} from @param {GraphNode} to */
function curve(from, to) {
  const [x1, x2] = [from.column * COLUMN + WIDTH, to.column * COLUMN];
  return `M${x1} ${from.y}C${x1 + GUTTER / 2} ${from.y} ${x2 - GUTTER / 2} ${to.y} ${x2} ${to.y}${to.state === "LANE" ? `h${WIDTH}` : ""}`;
}

/** @param {{entries: Entry[], chosen: string, isFolded: boolean, unfold: () => void}} props */
export function Graph({ entries, chosen, isFolded, unfold }) {
  const { nodes, ways, columns, height } = useMemo(() => layOut(entries, chosen, isFolded), [entries, chosen, isFolded]);
  const [pointed, point] = useState("");
  const focus = nodes.find(({ id }) => id === (pointed || chosen));
  const width = columns.length * COLUMN - GUTTER;
  const lines = columns.flat().flatMap((from) => from.right.map((to) => curve(from, to)));
  const lit = ways.filter((way) => way[0] === focus || way.at(-1) === focus).flatMap((way) => way.slice(1).map((to, index) => curve(way[index], to)));
  /** @param {GraphNode} node */
  const box = (node) => {
    const { id, label, state, column, y, needs } = node;
    const isNear = !focus || focus === node || needs.includes(focus) || focus.needs.includes(node);
    return html`<a key=${id} href=${id.startsWith(" ") ? undefined : address(id)} tabindex="-1" class="${state} ${isNear ? "" : "far"} ${focus === node ? "lit" : ""}"
      transform="translate(${column * COLUMN} ${y - HEIGHT / 2})" onClick=${state === "FOLDED" ? unfold : undefined}
      onPointerEnter=${() => point(id)} onPointerLeave=${() => point("")}>
      <title>${id.startsWith(" ") ? label : `${label}: ${stateName(state)}`}</title>
      <rect width=${WIDTH} height=${HEIGHT} rx="7" /><circle cx="12" cy=${HEIGHT / 2} r="3.5" />
      <text x="22" y="18.5">${label.length > MAX_LABEL ? `${label.slice(0, MAX_LABEL - 1)}…` : label}</text>
    </a>`;
  };
  return html`<div class="graph" tabindex="0" role="group" aria-label=${t("Dependency graph")}>
    <svg viewBox="-2 0 ${width + 4} ${height}" width=${width + 4} height=${height}>
      <path d=${lines.join("")} /><path class="lit" d=${lit.join("")} />${nodes.map(box)}
    </svg>
  </div>`;
}
