# What lets the agent write plugins.
- insert:
    - name: skill-plugin-development
