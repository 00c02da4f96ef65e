# Mine.
- id: greeter
  config:
    greeting: !!js "'Bon' + 'jour'"
- id: doorman
  disabled: true
