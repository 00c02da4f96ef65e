# Applied wherever this plugin is installed. A service has one provider, so the built-in loop goes.
- id: agent-loop
  disabled: true
