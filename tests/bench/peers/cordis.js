// Times Cordis on the work that `benches/runtime` times Tenon on. Prints median nanoseconds by row, as JSON.
// The first argument divides the number of operations, for a run that only proves that this works.
import assert from "node:assert/strict";
import { setImmediate as drained } from "node:timers/promises";
import { Context, Service } from "@deepseek-ai/cordis";

const divisor = Number(process.argv[2] ?? 1);
/** @type {Record<string, number>} */
const medians = {};

/**
 * @param {string} row
 * @param {number} operations
 * @param {(operations: number) => unknown} round
 */
async function measure(row, operations, round) {
  const count = Math.ceil(operations / divisor);
  const samples = [];
  for (let index = 0; index < (divisor > 1 ? 1 : 9); index++) {
    const start = performance.now();
    await round(count);
    samples.push(((performance.now() - start) * 1e6) / count);
  }
  medians[row] = samples.sort((a, b) => a - b)[samples.length >> 1];
}

/**
 * The context of a plugin that injects `inject`. Its services and events are not declared to the type checker.
 * @param {Context} root
 * @param {string[]} inject
 * @returns {Promise<any>}
 */
function contextOfPlugin(root, inject) {
  return new Promise((apply) => root.plugin({ inject, apply: (ctx) => apply({ ctx }) })).then(({ ctx }) => ctx);
}

class Work extends Service {
  /** @param {Context} ctx */
  constructor(ctx) {
    super(ctx, "work");
  }

  /** @param {number} a @param {number} b */
  add(a, b) {
    return a + b;
  }

  /** @param {{id: number}} order */
  async place(order) {
    return order.id;
  }
}

/** @param {number} count @returns {(ctx: Context) => void} */
const withEffects = (count) => (ctx) => {
  for (let index = 0; index < count; index++) ctx.effect(() => () => {});
};

async function calls() {
  const root = new Context();
  await root.plugin(Work);
  let heard = 0;
  for (let index = 0; index < 10; index++) {
    const listener = await contextOfPlugin(root, []);
    listener.on("tick", () => void heard++);
    listener.on("count", async (/** @type {number} */ _, /** @type {() => Promise<number>} */ next) => (await next()) + 1);
  }
  const ctx = await contextOfPlugin(root, ["work"]);
  await measure("sync", 20_000, (count) => {
    let sum = 0;
    while (sum < count) sum = ctx.work.add(sum, 1);
  });
  await measure("async", 20_000, async (count) => {
    for (let id = 0; id < count; id++) await ctx.work.place({ id, item: "mortise chisel", quantity: 3, price: 24.5, urgent: true });
  });
  await measure("emit", 10_000, (count) => {
    heard = 0;
    for (let tick = 0; tick < count; tick++) ctx.emit("tick", tick);
    assert.equal(heard, 10 * count);
  });
  await measure("waterfall", 10_000, async (count) => {
    let last = 0;
    for (let start = 0; start < count; start++) last = await ctx.waterfall("count", start, async (/** @type {number} */ value) => value);
    assert.equal(last, count + 9);
  });
}

async function lifecycles() {
  const root = new Context();
  const plugin = withEffects(3);
  await measure("mount", 500, async (count) => {
    for (let index = 0; index < count; index++) {
      const fiber = root.plugin(plugin);
      await fiber;
      await fiber.dispose();
    }
  });
  await measure("chain", 1, async () => {
    const tree = new Context();
    let started = 0;
    for (let link = 0; link < 1000; link++) {
      tree.plugin({ inject: link ? [`link${link - 1}`] : [], apply: (ctx) => void (started++, ctx.provide(`link${link}`, {})) });
    }
    await drained();
    assert.equal(started, 1000);
  });
  const provide = (/** @type {Context} */ ctx) => void ctx.provide("work", {});
  let provider = root.plugin(provide);
  for (let index = 0; index < 100; index++) root.plugin({ inject: ["work"], apply: withEffects(1) });
  await drained();
  await measure("replace", 10, async (count) => {
    for (let index = 0; index < count; index++) {
      await provider.dispose();
      provider = root.plugin(provide);
      await drained();
    }
  });
}

await calls();
await lifecycles();
console.log(JSON.stringify(medians));
