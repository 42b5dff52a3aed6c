name: CI

on:
  push:
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
    inputs:
      gpu:
        description: Also run on a self-hosted runner labelled gpu
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uvx nox -s lint typecheck package docs

  rows:
    # The boundary releases on each push, and every row weekly or by hand.
    runs-on: ubuntu-latest
    outputs:
      sessions: ${{ steps.list.outputs.sessions }}
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - id: list
        env:
          WHOLE: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}
        run: |
          if [ "$WHOLE" = true ]; then which=(-s cpu); else which=(-t boundary); fi
          sessions=$(uvx nox --list --json "${which[@]}" | jq -c '[.[].session]')
          echo "sessions=$sessions" >> "$GITHUB_OUTPUT"

  cpu:
    needs: rows
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        session: ${{ fromJSON(needs.rows.outputs.sessions) }}
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uvx nox -s "$SESSION"
        env:
          SESSION: ${{ matrix.session }}

  discover:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uvx nox -s discover gpu-resolve

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uvx nox -s nightly

  gpu:
    if: inputs.gpu
    runs-on: [self-hosted, gpu]
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uvx nox -s gpu
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gpu-results
          path: matrix/results/gpu-*.json
