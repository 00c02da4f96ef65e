# Applied wherever this plugin is installed. It makes this provider the default.
- id: llm
  merge: { provider: "my-plugin" }
