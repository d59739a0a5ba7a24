name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        debian: ["12", "13"]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container:
      image: debian:${{ matrix.debian }} # Ubuntu's Chromium is a snap
      # An init reaps the tests' orphans. Docker's filter refuses perf_event_open and fixed addresses.
      options: --init --cap-add=PERFMON --cap-add=SYS_PTRACE --security-opt=seccomp=unconfined
    steps:
      - name: Install git, or the checkout is a plain download
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run
