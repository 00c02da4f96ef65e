// The `greet-tool` example on the official SDK, for the benchmark.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "greet", version: "1" });
server.registerTool(
  "greet",
  { description: "Greet someone by name.", inputSchema: { name: z.string().describe("The name to greet.") } },
  async ({ name }) => ({ content: [{ type: "text", text: `Hello, ${name}!` }] }),
);
await server.connect(new StdioServerTransport());
