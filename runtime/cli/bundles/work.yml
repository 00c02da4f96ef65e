# The tools that change the world: shell, files and jobs, in a sandbox. docs/tools.md has each row's config.
- insert:
    - name: sandbox-policy
    - name: shell-local
    - name: tool-bash
    - name: fs-local
    - name: tool-fs
    - name: jobs-local
    - name: tool-jobs
    - name: tool-plugin-install
