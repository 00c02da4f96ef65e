// Gives the model's code its globals, and evaluates to what the engine drives it with.
// oxlint-disable-next-line no-unused-expressions
(/** @param {string[]} names @param {(line: string) => void} print @param {number} longest */ (names, print, longest) => {
  /** @typedef {{name: string, args: string, error: ToolCallError, resolve: Function, reject: Function}} Call */
  const { parse, stringify } = JSON;
  /** @type {Call[]} */ let queued = [];
  /** @type {Call[]} */ let taken = [];
  /** @type {{value: unknown} | undefined} */ let returned;
  /** @type {{reason: unknown} | undefined} */ let thrown;
  /** @type {Map<unknown, unknown>} */ const unhandled = new Map();

  // These cannot be interrupted, and walk every hole of an array that is longer than the heap could hold.
  for (const name of "concat copyWithin flat flatMap join reverse shift slice sort splice toLocaleString unshift".split(" ")) {
    const builtIn = Reflect.get(Array.prototype, name);
    /** @this {ArrayLike<unknown> | undefined} @param {unknown[]} args */
    const limited = function (...args) {
      if (Number(this?.length) > longest) throw new RangeError(`an array may have ${longest} elements at most`);
      return Reflect.apply(builtIn, this, args);
    };
    Reflect.set(Array.prototype, name, limited);
  }

  class ToolCallError extends Error {
    name = "ToolCallError";
    toolName = "";
    code = "";
  }

  /** Keeps what JSON would drop or refuse. @param {string} _ @param {unknown} value */
  const plain = (_, value) => {
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value === "bigint" || value instanceof Error) return String(value).toWellFormed();
    if (value instanceof Promise) return "[a promise; use await]";
    if (value instanceof Map) return Object.fromEntries(value);
    return value instanceof Set ? [...value] : value;
  };

  /** @param {unknown} value */
  const show = (value) => {
    if (typeof value !== "object" || value instanceof Error) return String(value).toWellFormed();
    try {
      return stringify(value, plain);
    } catch {
      return "[an object with no JSON]";
    }
  };

  // The error is made at once, since only then is the calling line on the stack.
  const tool = (/** @type {string} */ name) => (args = {}) => {
    const error = Object.assign(new ToolCallError(), { toolName: name });
    const json = stringify(args, plain) ?? "null";
    return new Promise((resolve, reject) => queued.push({ name, args: json, error, resolve, reject }));
  };

  // An unknown name goes to the pipeline too, which suggests the right one.
  const tools = new Proxy(Object.fromEntries(names.map((name) => [name, tool(name)])), {
    get: (known, name) =>
      typeof name !== "string" || name in known || name === "then" || name === "toJSON" ? Reflect.get(known, name) : tool(name),
  });
  const log = (/** @type {unknown[]} */ ...values) => print(values.map(show).join(" "));
  Object.assign(globalThis, { tools, ToolCallError, console: { log, info: log, warn: log, error: log, debug: log } });
  Object.defineProperty(globalThis, "$rejected", {
    value: (/** @type {unknown} */ promise, /** @type {unknown} */ reason, /** @type {boolean} */ isHandled) =>
      isHandled ? unhandled.delete(promise) : unhandled.set(promise, reason),
  });

  /** @param {unknown} reason */
  const asError = (reason) => (reason instanceof Error || reason === null ? reason : new Error(`it threw ${show(reason)}`));

  return {
    /** @param {() => Promise<unknown>} body */
    start(body) {
      body().then((value) => (returned = { value }), (reason) => (thrown = { reason }));
    },
    /** The name and arguments of each call that waits. After a failure none is made. */
    take() {
      if (thrown) throw asError(thrown.reason);
      [taken, queued] = [queued, []];
      return taken.flatMap((call) => [call.name.toWellFormed(), call.args]);
    },
    /** @param {number} index @param {string | undefined} code @param {string} text */
    settle(index, code, text) {
      const { name, error, resolve, reject } = taken[index];
      if (code) reject(Object.assign(error, { code, message: `${name}: ${text}` }));
      else resolve(parse(text));
    },
    result() {
      if (unhandled.size > 0) throw asError(unhandled.values().next().value);
      if (!returned) throw new Error("the code awaits a promise that nothing will settle");
      return stringify(returned.value, plain);
    },
  };
});
