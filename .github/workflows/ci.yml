name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  DSH_TELEMETRY_DISABLED: "1"
  UV_LOCKED: "1"

jobs:
  nox:
    name: ${{ matrix.sessions }} (${{ matrix.os }}, ${{ matrix.python }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", sessions: lint types tests }
          - { os: ubuntu-latest, python: "3.13", sessions: tests }
          - { os: windows-latest, python: "3.13", sessions: tests }
          - { os: macos-latest, python: "3.13", sessions: tests }
          - { os: ubuntu-latest, python: "3.11", sessions: browser }
          - { os: ubuntu-latest, python: "3.11", sessions: evaluate }
          - { os: ubuntu-latest, python: "3.11", sessions: install-alone upgrade }
          - { os: ubuntu-latest, python: "3.11", sessions: older-dsh }
          - { os: ubuntu-latest, python: "3.11", sessions: secrets }
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # install-alone and upgrade install from this clone's history.
          persist-credentials: false
      - uses: astral-sh/setup-uv@v6
      - name: Install the oldest and the newest Python
        if: matrix.sessions == 'install-alone upgrade'
        run: uv python install 3.11 3.13
      - run: uv run --python ${{ matrix.python }} nox --sessions ${{ matrix.sessions }}
