name: borneout
description: Accept a pull request only if its tests bear it out. See docs/ci.md.

inputs:
  arguments:
    description: More arguments for `borneout check`, quoted as in a shell, such as `--kind refactor`.
    default: ""
  base:
    description: The commit to compare with. By default, the one that the event would merge into.
    default: ""
  label:
    description: The label with which a maintainer approves the commit at the head of the pull request.
    default: borneout-approved
  token:
    description: Reads the pull request's reviews and labels.
    default: ${{ github.token }}
  python:
    description: The Python that borneout itself runs on, 3.11 or newer.
    default: /usr/bin/python3

outputs:
  verdict:
    description: accepted, rejected, refused, unproven, error or needs_approval.
    value: ${{ steps.judge.outputs.verdict }}
  report:
    description: The path of the report as JSON.
    value: ${{ steps.judge.outputs.report }}
  junit:
    description: The path of the report as JUnit XML.
    value: ${{ steps.judge.outputs.junit }}

runs:
  using: composite
  steps:
    # No step runs in the workspace, where the pull request's own uv.toml or Python modules would be picked up.
    - name: Install borneout
      id: install
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        tool=$RUNNER_TEMP/borneout/tool
        "$PYTHON" -I -m venv "$tool"
        "$tool/bin/pip" install --quiet --disable-pip-version-check uv==0.14.0
        "$tool/bin/uv" pip install --quiet --python "$tool" --compile-bytecode . --group pinned
        echo "programs=$(sha256sum < worker/programs.py | cut -c1-16)" >> "$GITHUB_OUTPUT"
        test -e "$GITHUB_WORKSPACE/.git" || echo "no-checkout=true" >> "$GITHUB_OUTPUT"

    - if: steps.install.outputs.no-checkout == 'true'
      uses: actions/checkout@v5
      with:
        fetch-depth: 0
        persist-credentials: false

    - id: cached
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/borneout/cache
        key: borneout-programs-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.programs }}

    # Ubuntu 24.04's bubblewrap has no overlays, so `doctor` fetches a pinned one. AppArmor would deny it user
    # namespaces. That rule is lifted only on GitHub's own runners, which are thrown away after the job.
    - name: Fetch and check the sandbox and the server
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        BORNEOUT_HOME: ${{ runner.temp }}/borneout/home
        BORNEOUT_CACHE: ${{ runner.temp }}/borneout/cache
      run: |
        switch=kernel.apparmor_restrict_unprivileged_userns
        if [[ $RUNNER_ENVIRONMENT == github-hosted && $(sysctl --ignore --values "$switch") == 1 ]]; then
          sudo sysctl --write "$switch=0"
        fi
        borneout/tool/bin/borneout doctor

    # The programs are saved before any code of the pull request has run.
    - if: steps.cached.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/borneout/cache
        key: ${{ steps.cached.outputs.cache-primary-key }}

    - name: Judge the change
      id: judge
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        BORNEOUT_HOME: ${{ runner.temp }}/borneout/home
        BORNEOUT_CACHE: ${{ runner.temp }}/borneout/cache
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_LABEL: ${{ inputs.label }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: |
        trap 'borneout/tool/bin/borneout down > /dev/null' EXIT
        borneout/tool/bin/python -I -m borneout.cli.action
