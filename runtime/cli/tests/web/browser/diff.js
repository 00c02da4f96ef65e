// The page's diff, which needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { diff } from "../../../../../plugins/builtin/web-ui/page/chat/diff.js";

/** Every list of up to five lines of two kinds. */
const LISTS = Array.from({ length: 63 }, (_, index) => (index + 1).toString(2).slice(1).split(""));

/** The length of the longest common subsequence. @param {string[]} a @param {string[]} b @returns {number} */
const common = (a, b) =>
  !a.length || !b.length ? 0 : a[0] === b[0] ? 1 + common(a.slice(1), b.slice(1)) : Math.max(common(a.slice(1), b), common(a, b.slice(1)));

void test("a diff gives back both texts, with the fewest edits or else all of them", () => {
  for (const [old, now] of LISTS.flatMap((one) => LISTS.map((other) => [one, other]))) {
    const lines = diff(old, now, 4);
    const without = (/** @type {string} */ sign) => lines.filter((line) => line[0] !== sign).map((line) => line.slice(1));
    const [all, kept] = [old.length + now.length, common(old, now)];
    assert.deepEqual([without("+"), without("-"), lines.length], [old, now, all - 2 * kept > 4 ? all : all - kept]);
  }
});
