# `tenon mcp --http`.
- insert:
    - name: web-server
      config: { port: 3081, open: false, commandLine: false }
- id: mcp-server
  config: { commandLine: true, transport: http }
