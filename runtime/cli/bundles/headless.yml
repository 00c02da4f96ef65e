# One task from the command line.
- insert:
    - name: headless
