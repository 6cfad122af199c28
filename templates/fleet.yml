# Runs one loop for each workstream that has an open milestone. Written by `pmb init --fleet`; it is yours to edit.
#
# It spends money, so it starts only by hand until you add a schedule. `limits` in .pm/config.yaml hold for each job.
name: <name>

on:
  workflow_dispatch:
    inputs:
      workstreams:
        description: Workstreams, such as "w1 w3". Leave it empty for all that have open work.
        type: string
  # schedule:
  #   - cron: "17 2 * * *"

permissions:
  contents: read

defaults:
  run:
    shell: bash
    working-directory: <directory>

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      workstreams: ${{ steps.list.outputs.workstreams }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: List the workstreams
        id: list
        env:
          WANTED: ${{ inputs.workstreams }}
        run: |
          read -ra names <<< "${WANTED//,/ }"
          if [ ${#names[@]} -eq 0 ]; then
            for readme in .pm/w[0-9]*/m[0-9]*/README.md; do
              if [ -e "$readme" ]; then names+=("$(cut -d/ -f2 <<< "$readme")"); fi
            done
          fi
          list=
          for name in "${names[@]}"; do
            if ! [[ $name =~ ^w[0-9]+$ && -d .pm/$name ]]; then
              echo "::error::The input names something that is no workstream of this board."
              exit 2
            fi
            if [[ $list != *\"$name\"* ]]; then list+="${list:+,}\"$name\""; fi
          done
          echo "workstreams=[$list]" >> "$GITHUB_OUTPUT"

  loop:
    needs: plan
    if: needs.plan.outputs.workstreams != '[]'
    runs-on: ubuntu-latest
    timeout-minutes: 350
    permissions:
      contents: write # leases and shipping
      issues: write # the mirror; remove it if you have none
      # For `ship: pr`; remove it if you push. Without the secret PMB_TOKEN, also turn on "Allow GitHub Actions to
      # create and approve pull requests" in Settings > Actions > General.
      pull-requests: write
      actions: read # the state of CI, and the logs of failed jobs
      checks: read
      statuses: read
    strategy:
      fail-fast: false
      matrix:
        workstream: ${{ fromJSON(needs.plan.outputs.workstreams) }}
    concurrency:
      group: ${{ github.workflow }}-${{ matrix.workstream }}
    steps:
      # The branch as it is now, with the history that merging needs.
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.ref }}
          fetch-depth: 0
          persist-credentials: false

<install>
      - name: Install the agent
        env:
          AGENT_INSTALL: ${{ vars.PMB_AGENT_INSTALL || '<agent>' }}
        run: bash -eo pipefail -c "$AGENT_INSTALL"

      # Claude and Codex run commands in bubblewrap, to which Ubuntu 24.04 and later deny a user namespace.
      - name: Let the agent's sandbox start
        run: |
          key=kernel.apparmor_restrict_unprivileged_userns
          if [ "$(sysctl -n "$key" 2>/dev/null)" = 1 ]; then sudo sysctl -w "$key=0"; fi

      # The helper answers from the environment, so the token is on no disk, and agents and checks do not get it.
      - name: Set up git
        run: |
          git config --global user.name "github-actions[bot]"
          git config --global user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git config --global "credential.$GITHUB_SERVER_URL.helper" \
            "!f() { echo username=x-access-token; echo \"password=\$GH_TOKEN\"; }; f"

      - name: Run the loop
        env:
          WORKSTREAM: ${{ matrix.workstream }}
          # What the job's own token pushes starts no other workflow. Add the secret PMB_TOKEN if yours must run.
          GH_TOKEN: ${{ secrets.PMB_TOKEN || github.token }}
          <key>: ${{ secrets.<key> }}
        run: |
          code=0
          pmb loop-worker "$WORKSTREAM" || code=$?
          { echo '````text'; pmb status "$WORKSTREAM" || true; echo '````'; } >> "$GITHUB_STEP_SUMMARY"
          case $code in
            3) echo "::warning::$WORKSTREAM needs a person. The log says what for." ;;
            4) echo "::notice::$WORKSTREAM is busy or has reached a limit. The next run goes on from here." ;;
            *) exit "$code" ;;
          esac
