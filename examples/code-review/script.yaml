# Canned answers for pr-diff.json. No model is behind them, and the token counts are made up.
replies:
  - when: {agent: ask, contains: "what's costing the most?"}
    text: >-
      (scripted) In a scripted run of this example, code-quality-review costs the most, with 8,400
      tokens, and security-specific-review is next. A real model would read that from the log.
  - when: {agent: ask}
    text: (scripted) The script has no answer to that. Set up a model, or try `swarmkit why`.

  - when: {system: Judge this pull request's design}
    text: >-
      {"verdict": "needs-review", "confidence": 0.62, "reasoning": "billing.invoice now imports
      orders.cart, which imports billing.invoice. That looks circular, but the linter passed."}
    usage: {input_tokens: 7800, output_tokens: 600}
    delay: 400ms
  - when: {system: Judge whether this pull request adds}
    text: '{"verdict": "pass", "confidence": 0.93, "reasoning": "The change only does arithmetic on totals; it reads no outside input."}'
    usage: {input_tokens: 4200, output_tokens: 240}
    delay: 200ms
  - when: {system: Merge these reviews, contains: Design fails}
    text: Security passes. Design fails after a person's review.
  - when: {system: Merge these reviews}
    text: Security passes. Design passes after a person's review.

  - when: {agent: engineering-leader, turn: 1}
    tool_calls:
      - name: delegate
        arguments:
          tasks:
            - {agent: code-reviewer, task: "Review the design of PR #1234."}
            - {agent: security-reviewer, task: "Review the security of PR #1234."}
  - when: {agent: engineering-leader, last: Design passes}
    text: "(scripted) PR #1234 can be merged. A person cleared the suspected import cycle, and security found nothing."
  - when: {agent: engineering-leader}
    text: "(scripted) PR #1234 cannot be merged. A person did not clear the suspected import cycle."

  - when: {agent: code-reviewer, turn: 1}
    tool_calls: [{name: search-repo, arguments: {text: import}}]
  - when: {agent: code-reviewer, turn: 2}
    tool_calls: [{name: code-quality-review, arguments: {findings: orders/cart.py imports billing.invoice.}}]
  - when: {agent: code-reviewer, last: '"verdict":"pass"'}
    text: Design passes after a person's review.
  - when: {agent: code-reviewer}
    text: Design fails after a person's review.

  - when: {agent: security-reviewer, turn: 1}
    tool_calls: [{name: security-specific-review}]
  - when: {agent: security-reviewer}
    text: Security passes.
