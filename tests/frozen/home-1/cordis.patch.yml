# For every profile.
- id: llm-retry
  config: { maxRetries: 2 }
