# yaml-language-server: $schema=schemas/topology.json

root:
  id: lead
  model: {fallback_script: hello-script.yaml} # answers until a model is set up
  prompt: Have your helper find out what is asked, then answer in one sentence.
  limits: {max_iterations: 5}
  children:
    - id: helper
      description: Knows the date.
      prompt: Use your skills to do the task, and report what you found.
      skills: [today]

skills:
  today:
    description: Print the date and time.
    command: [date]
    idempotent: true
