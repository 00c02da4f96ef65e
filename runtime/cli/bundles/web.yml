# The web UI. docs/web.md has each row's config.
- insert:
    - name: web-server
    - name: web-ui
    - name: web-chat
    - name: session-title
