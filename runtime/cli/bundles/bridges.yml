# Code Mode, which the `mode` of `tools` turns on. Rows for MCP servers and hooks are the user's to add.
- insert:
    - name: code-mode
