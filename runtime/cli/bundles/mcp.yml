# Serves the tools of the user's plugins to an MCP client. It has no tools of its own, and no agent.
- insert:
    - name: credentials-local
    - name: session
    - name: tools
    - name: user-approval
    - name: system-prompt
    - name: skill
    - name: skill-filesystem
    - name: mcp-server
      config: { commandLine: true }
