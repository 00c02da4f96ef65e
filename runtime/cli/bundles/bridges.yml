# Code Mode. Rows for MCP servers and hooks are the user's to add.
[]
