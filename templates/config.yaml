# pmb's configuration. Every key is optional; `pmb schema config` lists them all.

# Commands that must pass for every task and every ship.
{% if gates %}
gates:
{% for gate in gates %}
  - {{ gate | yaml }}
{% endfor %}
{% else %}
# gates: [make test]
{% endif %}

# pmb installs what your manifests ask for into each workspace. If the project needs more, list every step.
# setup: [npm ci, npm run generate]

# agent: claude     # claude, codex, gemini or opencode; default: the first on PATH
# ship: push        # push, pr or local
# numbering: board  # milestone numbers are unique on the board, not in each workstream
# limits: {run_cost: 50, agent_runs: 100, reworks: 2}
