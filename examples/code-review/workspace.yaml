# For `swarmkit ask`. With fallback_script, a real model answers if one is set up.
model: {fallback_script: script.yaml}

governance:
  default: deny
  rules:
    - id: review-skills
      effect: allow
      actions: [delegate, search-repo, code-quality-review, security-specific-review]

pricing:
  models:
    # A made-up price, so that a scripted run has costs to show. A script costs nothing.
    - {provider: scripted, model: scripted, input: 3, output: 15}

triggers:
  - id: review
    topology: code-review-swarm.yaml
