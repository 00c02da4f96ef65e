// Myers's shortest edit script. A library for it would be a third of the page's JavaScript.

/**
 * Row `edits` of the search has, for each number of removals, how far into the old lines that many edits reach.
 * This says where the run of equal lines that ends there began, and whether an addition led to it.
 * @param {Int32Array[]} rows @param {number} edits @param {number} removals @returns {[number, boolean]}
 */
function origin(rows, edits, removals) {
  if (edits === 0) return [0, false];
  const last = rows[edits - 1];
  const isAdded = removals === 0 || (removals < edits && last[removals - 1] < last[removals]);
  return [isAdded ? last[removals] : last[removals - 1] + 1, isAdded];
}

/** @param {string[]} old @param {string[]} now @param {Int32Array[]} rows @param {number} removals */
function retrace(old, now, rows, removals) {
  const lines = [];
  for (let edits = rows.length - 1, at = old.length; edits >= 0; edits--) {
    const [start, isAdded] = origin(rows, edits, removals);
    while (at > start) lines.push(` ${old[--at]}`);
    if (isAdded) lines.push(`+${now[at + edits - 2 * removals - 1]}`);
    else if (edits > 0) lines.push(`-${old[--at]}`);
    if (!isAdded) removals--;
  }
  return lines.toReversed();
}

/**
 * All lines, each behind `+`, `-` or a space. Past `maxEdits`, all of `old` counts as replaced.
 * @param {string[]} old @param {string[]} now @param {number} maxEdits
 */
export function diff(old, now, maxEdits) {
  /** @type {Int32Array[]} */
  const rows = [];
  for (let edits = 0; edits <= maxEdits; edits++) {
    rows.push(new Int32Array(edits + 1));
    for (let removals = 0; removals <= edits; removals++) {
      const shift = edits - 2 * removals;
      let [at] = origin(rows, edits, removals);
      while (at < old.length && old[at] === now[at + shift]) at++;
      rows[edits][removals] = at;
      if (at === old.length && at + shift === now.length) return retrace(old, now, rows, removals);
    }
  }
  return [...old.map((line) => `-${line}`), ...now.map((line) => `+${line}`)];
}
