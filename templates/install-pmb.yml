      - name: Install pmb
        env:
          # SET THIS. pmb has no published release yet. Put the command that installs your copy into the repository
          # variable PMB_INSTALL, or here: for example, cargo install --locked --git URL --rev COMMIT
          PMB_INSTALL: ${{ vars.PMB_INSTALL }}
        run: |
          bash -eo pipefail -c "${PMB_INSTALL:?set the repository variable PMB_INSTALL to a command that installs pmb}"
