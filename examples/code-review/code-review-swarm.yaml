root:
  id: engineering-leader
  # The script answers when there is no ANTHROPIC_API_KEY, OPENAI_API_KEY or OLLAMA_HOST.
  model: {fallback_script: script.yaml}
  prompt: >-
    You lead the review of a pull request. Give it to both reviewers in one call. Then say in a
    few lines whether it can be merged, which it can only if both verdicts are pass.
  synthesis: Merge these reviews into one. Keep each verdict, and whatever a person decided.
  limits: {max_iterations: 4}
  children:
    - id: code-reviewer
      description: Judges design and correctness.
      prompt: >-
        You review a pull request's design. Search the repository once for how the changed modules
        import each other, call code-quality-review once, and report its verdict unchanged.
      sees_input: true
      skills: [search-repo, code-quality-review]
      limits: {max_iterations: 6, max_tool_calls: 6}
    - id: security-reviewer
      description: Looks for vulnerabilities.
      prompt: You review a pull request's security. Call security-specific-review once, and report its verdict unchanged.
      sees_input: true
      skills: [security-specific-review]
      limits: {max_iterations: 4, max_tool_calls: 4}

skills:
  search-repo:
    description: Find the lines of the repository, before the change, that contain a text.
    parameters:
      text: {type: string}
    command: [grep, -rnF, --, "{{text}}", repo]
    idempotent: true

  code-quality-review:
    description: Judge the pull request's design and correctness.
    category: decision
    parameters:
      findings: {type: string, description: What the search showed.}
    prompt: >-
      Judge this pull request's design and correctness. If you suspect a fault that the linter did
      not flag, you cannot settle it from a diff: say needs-review, and a person will look.
    min_confidence: 0.7
    audit: {log_inputs: summary, log_outputs: full}

  security-specific-review:
    description: Judge the pull request's security.
    category: decision
    prompt: Judge whether this pull request adds an injection, a leak of secrets or a missing check of access.
