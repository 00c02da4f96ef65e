# The web UI. docs/web.md has each row's config.
- insert:
    - name: web-server
