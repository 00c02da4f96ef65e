# `tenon mcp --work-tools`. Installing a plugin needs an approval, which nobody is there to give.
- { id: tool-plugin-install, disabled: true }
