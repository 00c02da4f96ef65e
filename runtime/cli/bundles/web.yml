# The web UI.
[]
