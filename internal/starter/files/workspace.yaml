# yaml-language-server: $schema=schemas/workspace.json

audit:
  level: standard # minimal, standard or detailed

# With no model here, it comes from ANTHROPIC_API_KEY, OPENAI_API_KEY or OLLAMA_HOST.
# model: {provider: ollama, name: qwen3}

governance:
  rules:
    - id: ask-before-writing
      effect: confirm
      categories: [persistence]
      reason: A person approves whatever is written.

triggers:
  - id: hello
    topology: hello-swarm.yaml
    input: What day is it?
    # cron: "0 9 * * 1-5"
    # timezone: Europe/Berlin

# forward:
#   - endpoint: http://localhost:14317 # Jaeger or Tempo
