# The tools that change the world: shell, files and jobs, in a sandbox.
[]
