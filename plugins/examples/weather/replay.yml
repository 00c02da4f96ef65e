# A whole turn with no key and no network. The model's replies and the reading are replayed from this file; the tools,
# the skill, the loop and the log are real.
- id: llm
  config: { provider: replay }

- id: llm-replay
  config:
    replies:
      - reasoning: The user asks about the weather in Beijing, and there is a skill for that.
        calls: [{ name: skill, arguments: { name: weather-briefing } }]
      - calls: [{ name: weather, arguments: { city: 北京 } }]
      - text: "[Replayed model and reading, not live] 北京今天多云间晴，18°C，体感 16°C，全天 9 到 21°C。早晚偏凉，带件外套。"

- insert:
    - { id: weather, name: ./ }

- id: weather
  config:
    provider: replay
    readings:
      - city: 北京
        country: 中国
        time: 2026-10-03T12:30
        sky: partly
        description: partly cloudy
        isDay: true
        unit: celsius
        temperature: 18
        feelsLike: 16
        low: 9
        high: 21
        humidity: 41
        windKmh: 12
        windDirection: 315
