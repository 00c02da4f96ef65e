// The official client. Each line of stdin is `[method, params]`, and gets a line with `result` or `error`.
// Usage: node client.js COMMAND [ARG]... | node client.js URL TOKEN

import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [target, ...args] = process.argv.slice(2);
const transport = target.startsWith("http://")
  ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { authorization: `Bearer ${args[0]}` } } })
  : new StdioClientTransport({ command: target, args, env: /** @type {Record<string, string>} */ (process.env) });
const client = new Client({ name: "test", version: "1" });

/** The methods of its notifications, and whatever it could not read. @type {string[]} */
const heard = [];
client.fallbackNotificationHandler = async (/** @type {{method: string}} */ { method }) => void heard.push(method);
client.onerror = (/** @type {Error} */ error) => void heard.push(`error: ${error.message}`);
await client.connect(transport);

const calls = new AbortController();
/** @type {Record<string, (params: any) => unknown>} */
const methods = {
  listTools: () => client.listTools(),
  callTool: (params) => client.callTool(params),
  listPrompts: () => client.listPrompts(),
  getPrompt: (params) => client.getPrompt(params),
  begin: (params) => void client.callTool(params, undefined, { signal: calls.signal }).catch(() => {}),
  cancel: () => calls.abort(),
  heard: () => heard.splice(0),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await methods[method](params) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
await client.close();
