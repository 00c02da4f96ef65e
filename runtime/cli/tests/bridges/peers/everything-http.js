// The official `everything` server over streamable HTTP. Its own launcher would listen on every address.
// Usage: node everything-http.js PORT TOKEN

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
// @ts-expect-error The package has no declarations.
import * as everything from "@modelcontextprotocol/server-everything/dist/server/index.js";

const [port, token] = process.argv.slice(2);
/** @type {Map<unknown, StreamableHTTPServerTransport>} */
const sessions = new Map();

async function open() {
  /** @type {StreamableHTTPServerTransport} */
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await everything.createServer().server.connect(transport);
  return transport;
}

const server = createServer(async (request, response) => {
  if (request.headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end("wrong token");
  const id = request.headers["mcp-session-id"];
  const transport = id ? sessions.get(id) : await open();
  return transport ? transport.handleRequest(request, response) : response.writeHead(404).end();
});
server.listen(Number(port), "127.0.0.1", () => console.log(JSON.stringify(server.address())));
