# What lets the agent write plugins.
[]
