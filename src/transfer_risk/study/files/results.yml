name: Results

on: pull_request

permissions:
  contents: read

jobs:
  diff:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install what a diff needs, which is neither torch nor the encoders
        run: |
          pip install --requirement requirements-diff.txt
          pip install --no-deps --requirement requirements.txt
      - name: Check dvc.lock and compare the results with the base
        shell: bash
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: make diff | tee -a "$GITHUB_STEP_SUMMARY"
