# Reviews the board and the tests of pull requests. Written by `pmb init --ci`; it is yours to edit.
#
# This job runs the pull request's own commands, and a fork may have written them. So keep the `pull_request` event
# and the read-only token, and give the job no secret.
name: <name>

on: pull_request

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash
    working-directory: <directory>

jobs:
  board:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # This is the pull request merged into its base, so HEAD^1 is the base.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false

<install>
      # Install here what your checks need beyond the runner's tools and `setup` in .pm/config.yaml.

      - name: Check the board
        run: pmb check --since HEAD^1

      - name: Show the change, and recheck what is newly done
        if: ${{ !cancelled() }}
        run: pmb diff HEAD^1..HEAD --verify --format markdown >> "$GITHUB_STEP_SUMMARY"

      # This only informs: it exits 1 for a refactoring, and 2 if no code has changed or no test command is found.
      - name: Show whether the tests need the change
        if: ${{ !cancelled() }}
        run: |
          code=0
          { echo; pmb prove HEAD^1..HEAD --format markdown; } >> "$GITHUB_STEP_SUMMARY" || code=$?
          if [ "$code" -gt 2 ]; then exit "$code"; fi
