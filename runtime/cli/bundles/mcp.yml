# Serves tools to an MCP client.
[]
