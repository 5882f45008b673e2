replies:
  - when: {agent: lead, turn: 1}
    tool_calls:
      - {name: delegate, arguments: {tasks: [{agent: helper, task: Find out the date.}]}}
  - when: {agent: helper, turn: 1}
    tool_calls: [{name: today}]
  - when: {agent: helper}
    text: I ran the skill.
  - text: This answer is scripted. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or OLLAMA_HOST for a real one.
