# A GitHub workflow that checks each model in models/ every night, and fails only for what is new.
# Copy it to .github/workflows/, and name the place of biopsy's wheel in the repository's variable BIOPSY_WHEEL.
# To accept a failure, commit the run's results.json as models/baseline.json.
name: models
on:
  schedule: [{ cron: "0 3 * * *" }]
  workflow_dispatch:
env:
  BIOPSY_WHEEL: ${{ vars.BIOPSY_WHEEL }}
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: { shard: [1, 2, 3, 4] }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - run: pip install "biopsy[onnx,openvino] @ $BIOPSY_WHEEL"
      - uses: actions/cache@v4
        with:
          path: part/cache.jsonl
          key: biopsy-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: biopsy-${{ matrix.shard }}-
      # Status 1 is a finding, which the next job judges.
      - run: biopsy check models -o part --runner onnxruntime --runner openvino --shard ${{ matrix.shard }}/4 || [ $? = 1 ]
      - uses: actions/upload-artifact@v4
        with: { name: "part${{ matrix.shard }}", path: part/results.json }
  merge:
    needs: shard
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - run: pip install "$BIOPSY_WHEEL"
      - uses: actions/download-artifact@v4
        with: { path: parts }
      - run: |
          baseline=$([ -f models/baseline.json ] && echo --baseline=models/baseline.json || true)
          biopsy check parts/* -o results --merge --junit results.xml $baseline
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: |
            results/
            results.xml
