version: 1
refs:
  DEEPSEEK_API_KEY: sk-stored-in-version-1
