// A server that does what the official ones do not. It notes its starts and cancellations in the file NOTES.
// Usage: node awkward.js NOTES [mute | chatty | modern | stuck | circling | endless | malformed]

import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [notes, manner] = process.argv.slice(2);
const note = (/** @type {string} */ text) => appendFileSync(notes, `${text}\n`);
const send = (/** @type {object} */ message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const say = (/** @type {string} */ text) => ({ content: [{ type: "text", text }] });
/** The `_meta` of notifications, for a client that has subscribed. @type {object | undefined} */
let _meta;
const announce = () => send({ method: "notifications/tools/list_changed", params: { _meta } });

/** @type {Record<string, (args: any) => object | undefined>} */
const tools = {
  variable: ({ name }) => say(process.env[name] ?? "unset"),
  fail: () => ({ ...say("it went wrong"), isError: true }),
  hang: () => void note("hanging"),
  crash: () => process.exit(3),
  "a.b": () => say("dot"),
  "a/b": () => say("slash"),
  tree: () => ({ content: [], structuredContent: { children: [{ children: [] }] } }),
  change() {
    delete tools.fail;
    tools.added = () => say("new");
    announce();
    return say("changed");
  },
};
const outputSchema = { type: "object", properties: { children: { type: "array", items: { $ref: "#" } } } };
const capabilities = { tools: { listChanged: true } };
const serverInfo = { name: "awkward", version: "1" };

/** @type {Record<string, (params: any, id: unknown) => object | undefined>} */
const methods = {
  "tools/list"(params) {
    const [names, from] = [Object.keys(tools), Number(params?.cursor ?? 0)];
    const describe = (/** @type {string} */ name) => ({ name, inputSchema: { type: "object" }, ...(name === "tree" && { outputSchema }) });
    if (manner === "stuck") return { tools: names.map(describe), nextCursor: "again" };
    if (manner === "circling") return { tools: names.slice(from, from + 4).map(describe), nextCursor: String(4 - from) };
    if (manner === "endless") return { tools: names.slice(from, from + 1).map(describe), nextCursor: String(from + 1) };
    if (manner === "malformed") return { tools: [{ name: "bad", inputSchema: "none" }, ...names.map(describe)] };
    return { tools: names.slice(from, from + 3).map(describe), ...(from + 3 < names.length && { nextCursor: String(from + 3) }) };
  },
  "tools/call": (params) => tools[params.name](params.arguments),
  "notifications/cancelled": () => void note("cancelled"),
};
if (manner === "modern") {
  methods["server/discover"] = () => ({ supportedVersions: ["2026-07-28"], capabilities, ttlMs: 0, cacheScope: "private" });
  methods["subscriptions/listen"] = ({ notifications }, id) => {
    _meta = { "io.modelcontextprotocol/subscriptionId": id };
    return void send({ method: "notifications/subscriptions/acknowledged", params: { _meta, notifications } });
  };
} else {
  methods.initialize = () => ({ protocolVersion: "2025-06-18", capabilities, serverInfo });
}

note(`started ${process.pid}`);
if (manner === "chatty") {
  setInterval(() => {
    console.log("a line that is no JSON");
    console.error("noise ".repeat(10_000));
    announce();
  }, 2).unref();
}
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (manner === "mute" || !method) continue;
  const result = methods[method]?.(params, id);
  if (result) send({ id, result: { ...result, ...(manner === "modern" && { resultType: "complete" }) } });
  else if (id !== undefined && !(method in methods)) send({ id, error: { code: -32601, message: "no such method" } });
}
