name: greencc energy gate
description: Builds a base revision and the change, and fails if the program's energy rose past a limit.
branding:
  icon: zap
  color: green

inputs:
  build:
    description: A shell command that builds a fresh copy. CC and CXX are set to greencc.
    required: true
  run:
    description: The program and its arguments. Quotes group words, and nothing is expanded.
    required: true
  base:
    description: The revision to compare with. Check out with a fetch-depth that reaches it.
    default: HEAD^1
  fail-above:
    description: The limit. Make it empty to use that of a config file, or none.
    default: 2%
  options:
    description: Further options of `greencc gate`, split as `run` is.
    default: ""
  working-directory:
    description: Where the build and the program start.
    default: .
  comment:
    description: Whether to put the report in a comment on the pull request.
    default: "false"
  token:
    description: For the comment. It needs to write to pull requests.
    default: ${{ github.token }}
  clang-version:
    description: The major version of clang to install with apt.
    default: "19"
  install:
    description: Whether to install clang, valgrind and greencc. If not, they must be on PATH.
    default: "true"

outputs:
  verdict:
    description: One of pass, fail, unsure, not comparable and no limit. Empty if a build or run failed.
    value: ${{ steps.gate.outputs.verdict }}
  reports:
    description: A folder with energy.md, energy.json, energy.sarif and energy.xml.
    value: ${{ steps.gate.outputs.reports }}

runs:
  using: composite
  # Inputs reach the scripts as variables, so that no text in one is taken for shell.
  steps:
    - name: Install clang, valgrind and greencc
      if: inputs.install == 'true'
      shell: bash
      env:
        VERSION: ${{ inputs.clang-version }}
      run: |
        as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
        as_root apt-get update -qq
        as_root apt-get install -y -qq "clang-$VERSION" "llvm-$VERSION-dev" valgrind libc6-dbg \
          build-essential git python3-dev python3-venv
        home="$RUNNER_TEMP/greencc"
        python3 -m venv "$home/venv"
        "$home/venv/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        # Only these go on PATH, so that later steps keep their own python.
        mkdir -p "$home/bin"
        ln -sf "$home/venv/bin/greencc" "$home/venv/bin/green++" "$home/bin"
        echo "$home/bin" >> "$GITHUB_PATH"
        echo "GREENCC_CLANG=clang-$VERSION" >> "$GITHUB_ENV"

    - name: Run the gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_BUILD: ${{ inputs.build }}
        GATE_RUN: ${{ inputs.run }}
        GATE_BASE: ${{ inputs.base }}
        GATE_FAIL_ABOVE: ${{ inputs.fail-above }}
        GATE_OPTIONS: ${{ inputs.options }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/energy.XXXXXX")
        split='import shlex, sys; print(*(w + "\0" for w in shlex.split(sys.argv[1])), sep="", end="")'
        python3 -I -c "$split" "$GATE_RUN" > "$reports/words"
        mapfile -d '' program < "$reports/words"
        python3 -I -c "$split" "$GATE_OPTIONS" > "$reports/words"
        mapfile -d '' options < "$reports/words"
        rm "$reports/words"
        status=0
        greencc gate --base "$GATE_BASE" --build "$GATE_BUILD" \
          ${GATE_FAIL_ABOVE:+--fail-above "$GATE_FAIL_ABOVE"} --format github \
          --also "markdown:$reports/energy.md" --also "json:$reports/energy.json" \
          --also "sarif:$reports/energy.sarif" --also "junit:$reports/energy.xml" \
          "${options[@]}" -- "${program[@]}" || status=$?
        if [ -f "$reports/energy.json" ]; then
          cat "$reports/energy.md" >> "$GITHUB_STEP_SUMMARY"
          verdict='import json, sys; print("verdict=" + json.load(sys.stdin)["verdict"])'
          python3 -I -c "$verdict" < "$reports/energy.json" >> "$GITHUB_OUTPUT"
          echo "reports=$reports" >> "$GITHUB_OUTPUT"
        fi
        exit "$status"

    - name: Comment on the pull request
      if: >-
        !cancelled() && inputs.comment == 'true' && steps.gate.outputs.reports
        && github.event.pull_request.number
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        REPORTS: ${{ steps.gate.outputs.reports }}
      run: |
        gh pr comment "$NUMBER" --body-file "$REPORTS/energy.md" --repo "$GITHUB_REPOSITORY" ||
          echo "::notice::The energy report is in the job summary, since this job may not comment."
