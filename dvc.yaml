# The paper: images -> features -> source models -> risks -> full transfer -> report
# Beside it, `plan` builds the best classifier for each target.
# `make deps` writes each stage's dependencies on source code, from what it imports.
stages:
  download:
    cmd: python -m stages.download
    params: [download]
    deps:
      - src/transfer_risk/__init__.py
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/datasets
      - src/transfer_risk/pipeline
      - stages/__init__.py
      - stages/download.py
      - stages/run.py
    outs:
      # Without persist, DVC would delete anything that a user had added to the folder.
      - artifacts/dataset: {persist: true}

  resize:
    foreach: ${domains}
    do:
      cmd: python -m stages.resize "${key}"
      params: [resize, columns]
      deps:
        - ${item}
        - src/transfer_risk/__init__.py
        - src/transfer_risk/core
        - src/transfer_risk/data
        - src/transfer_risk/encoders
        - src/transfer_risk/modalities
        - src/transfer_risk/paper/__init__.py
        - src/transfer_risk/paper/replay/__init__.py
        - src/transfer_risk/paper/replay/resize.py
        - src/transfer_risk/pipeline
        - stages/__init__.py
        - stages/resize.py
        - stages/run.py
      outs:
        - artifacts/pixels/${key}

  features:
    foreach: ${domains}
    do:
      cmd: python -m stages.features "${key}"
      params: [features]
      deps:
        - artifacts/pixels/${key}
        - src/transfer_risk/__init__.py
        - src/transfer_risk/core
        - src/transfer_risk/data
        - src/transfer_risk/encoders
        - src/transfer_risk/modalities
        - src/transfer_risk/paper/__init__.py
        - src/transfer_risk/paper/replay/__init__.py
        - src/transfer_risk/paper/replay/features.py
        - src/transfer_risk/pipeline
        - stages/__init__.py
        - stages/features.py
        - stages/run.py
      outs:
        - artifacts/features/${key}

  source_model:
    foreach: ${domains}
    do:
      cmd: python -m stages.source_model "${key}"
      params: [source_model, sources, class_map]
      deps:
        - artifacts/pixels/${key}
        - artifacts/features/${key}
        - src/transfer_risk/__init__.py
        - src/transfer_risk/core
        - src/transfer_risk/data
        - src/transfer_risk/encoders
        - src/transfer_risk/methods
        - src/transfer_risk/modalities
        - src/transfer_risk/outcomes
        - src/transfer_risk/paper/__init__.py
        - src/transfer_risk/paper/replay/__init__.py
        - src/transfer_risk/paper/replay/inputs.py
        - src/transfer_risk/paper/replay/source_model.py
        - src/transfer_risk/pipeline
        - stages/__init__.py
        - stages/run.py
        - stages/source_model.py
      outs:
        - artifacts/sources/${key}

  views:
    desc: The targets as each source sees them, where that differs from the shared features.
    cmd: python -m stages.views
    params: [domains, sources, targets, features, source_model.depth, input_transports]
    deps:
      - artifacts/pixels
      - artifacts/features
      - artifacts/sources
      - src/transfer_risk/__init__.py
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/encoders
      - src/transfer_risk/methods
      - src/transfer_risk/modalities
      - src/transfer_risk/outcomes
      - src/transfer_risk/paper/__init__.py
      - src/transfer_risk/paper/replay/__init__.py
      - src/transfer_risk/paper/replay/inputs.py
      - src/transfer_risk/paper/replay/views.py
      - src/transfer_risk/pipeline
      - stages/__init__.py
      - stages/run.py
      - stages/views.py
    outs:
      - artifacts/views

  input_risk:
    cmd: python -m stages.input_risk
    params: [domains, sources, targets, input_transports, input_risk]
    deps:
      - artifacts/pixels
      - src/transfer_risk/__init__.py
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/encoders
      - src/transfer_risk/modalities
      - src/transfer_risk/paper/__init__.py
      - src/transfer_risk/paper/ot
      - src/transfer_risk/paper/replay/__init__.py
      - src/transfer_risk/paper/replay/input_risk.py
      - src/transfer_risk/paper/risk
      - src/transfer_risk/pipeline
      - stages/__init__.py
      - stages/input_risk.py
      - stages/run.py
    outs:
      - artifacts/input_risk.json

  output_risk:
    cmd: python -m stages.output_risk
    params: [domains, sources, targets, class_map, seeds, split, input_transports, output_risk]
    deps:
      - artifacts/features
      - artifacts/sources
      - artifacts/views
      - src/transfer_risk/__init__.py
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/encoders
      - src/transfer_risk/methods
      - src/transfer_risk/modalities
      - src/transfer_risk/outcomes
      - src/transfer_risk/paper/__init__.py
      - src/transfer_risk/paper/ot
      - src/transfer_risk/paper/replay/__init__.py
      - src/transfer_risk/paper/replay/inputs.py
      - src/transfer_risk/paper/replay/output_risk.py
      - src/transfer_risk/paper/risk
      - src/transfer_risk/paper/sources
      - src/transfer_risk/pipeline
      - stages/__init__.py
      - stages/output_risk.py
      - stages/run.py
    outs:
      - artifacts/output_risk.json

  transfer_risk:
    cmd: python -m stages.transfer_risk
    params: [transfer_risk]
    deps:
      - artifacts/input_risk.json
      - artifacts/output_risk.json
      - src/transfer_risk/__init__.py
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/modalities
      - src/transfer_risk/paper/__init__.py
      - src/transfer_risk/paper/ot
      - src/transfer_risk/paper/replay/__init__.py
      - src/transfer_risk/paper/replay/transfer_risk.py
      - src/transfer_risk/paper/risk
      - src/transfer_risk/paper/sources
      - src/transfer_risk/pipeline
      - stages/__init__.py
      - stages/run.py
      - stages/transfer_risk.py
    outs:
      - artifacts/transfer_risk.json
      - artifacts/transports.json
      - metrics/ranking.json: {cache: false}

  scores:
    cmd: python -m stages.scores
    params: [domains, sources, targets, class_map, seeds, split, source_model, transfer]
    deps:
      - artifacts/features
      - artifacts/sources
      - artifacts/views
      - artifacts/transports.json
      - src/transfer_risk/__init__.py
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/encoders
      - src/transfer_risk/engine
      - src/transfer_risk/forecast
      - src/transfer_risk/methods
      - src/transfer_risk/modalities
      - src/transfer_risk/outcomes
      - src/transfer_risk/paper/__init__.py
      - src/transfer_risk/paper/ot
      - src/transfer_risk/paper/replay/__init__.py
      - src/transfer_risk/paper/replay/inputs.py
      - src/transfer_risk/paper/replay/scores.py
      - src/transfer_risk/paper/risk
      - src/transfer_risk/paper/scores.py
      - src/transfer_risk/paper/sources
      - src/transfer_risk/pipeline
      - stages/__init__.py
      - stages/run.py
      - stages/scores.py
    outs:
      - artifacts/scores.json
      - artifacts/estimates.json

  transfer:
    cmd: python -m stages.transfer
    params: [domains, sources, targets, class_map, seeds, split, transfer, source_model.hidden]
    deps:
      - artifacts/pixels
      - artifacts/features
      - artifacts/sources
      - artifacts/views
      - artifacts/transports.json
      - src/transfer_risk/__init__.py
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/encoders
      - src/transfer_risk/methods
      - src/transfer_risk/modalities
      - src/transfer_risk/outcomes
      - src/transfer_risk/paper/__init__.py
      - src/transfer_risk/paper/replay/__init__.py
      - src/transfer_risk/paper/replay/inputs.py
      - src/transfer_risk/paper/replay/transfer.py
      - src/transfer_risk/pipeline
      - stages/__init__.py
      - stages/run.py
      - stages/transfer.py
    outs:
      - artifacts/models
      - artifacts/transfer.json

  plan:
    cmd: python -m stages.plan
    params: [domains, sources, targets, unlabelled, tests, class_map, columns, seeds, split, plan, label_next, resize, features, input_transports]
    deps:
      - artifacts/pixels
      - src/transfer_risk/__init__.py
      - src/transfer_risk/api
      - src/transfer_risk/checks
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/encoders
      - src/transfer_risk/engine
      - src/transfer_risk/forecast
      - src/transfer_risk/labelling
      - src/transfer_risk/methods
      - src/transfer_risk/modalities
      - src/transfer_risk/outcomes
      - src/transfer_risk/paper/__init__.py
      - src/transfer_risk/paper/adaptation
      - src/transfer_risk/paper/interface.py
      - src/transfer_risk/paper/ot
      - src/transfer_risk/paper/regression
      - src/transfer_risk/paper/replay/__init__.py
      - src/transfer_risk/paper/replay/figures.py
      - src/transfer_risk/paper/replay/summary.py
      - src/transfer_risk/paper/risk
      - src/transfer_risk/paper/scores.py
      - src/transfer_risk/paper/sources
      - src/transfer_risk/pipeline
      - src/transfer_risk/reporting
      - src/transfer_risk/study
      - stages/__init__.py
      - stages/plan.py
      - stages/run.py
    outs:
      - artifacts/plan
      - artifacts/label_next
      - metrics/plan.json: {cache: false}

  regression:
    cmd: python -m stages.regression
    params: [regression]
    deps:
      - src/transfer_risk/__init__.py
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/paper/__init__.py
      - src/transfer_risk/paper/regression
      - src/transfer_risk/paper/replay/__init__.py
      - src/transfer_risk/paper/replay/figures.py
      - src/transfer_risk/paper/replay/regression.py
      - src/transfer_risk/paper/replay/summary.py
      - src/transfer_risk/pipeline
      - src/transfer_risk/reporting
      - stages/__init__.py
      - stages/regression.py
      - stages/run.py
    outs:
      - plots/regression.csv: {cache: false}
      - plots/regression.png: {cache: false}

  report:
    cmd: python -m stages.report
    params: [download, domains, sources, targets, class_map, seeds, resize, features, source_model, split, input_transports, input_risk, output_risk, transfer_risk, transfer]
    deps:
      - artifacts/pixels
      - artifacts/scores.json
      - artifacts/estimates.json
      - artifacts/features
      - artifacts/transfer_risk.json
      - artifacts/transfer.json
      - artifacts/plan/answers.json
      - metrics/plan.json
      - src/transfer_risk/__init__.py
      - src/transfer_risk/core
      - src/transfer_risk/data
      - src/transfer_risk/encoders
      - src/transfer_risk/modalities
      - src/transfer_risk/outcomes
      - src/transfer_risk/paper/__init__.py
      - src/transfer_risk/paper/replay/__init__.py
      - src/transfer_risk/paper/replay/figures.py
      - src/transfer_risk/paper/replay/rankings.py
      - src/transfer_risk/paper/replay/report.py
      - src/transfer_risk/paper/replay/summary.py
      - src/transfer_risk/paper/replay/tables.py
      - src/transfer_risk/pipeline
      - src/transfer_risk/reporting
      - stages/__init__.py
      - stages/report.py
      - stages/run.py
    metrics:
      - metrics/headline.json: {cache: false}
    outs:
      # Declared as a metric, this would add a dozen columns per pair to `dvc exp show`.
      - metrics/summary.json: {cache: false}
      - metrics/scores.json: {cache: false}
      - metrics/environment.json: {cache: false}
      - metrics/table.md: {cache: false}
      - plots/pairs.csv: {cache: false}
      - plots/descent.csv: {cache: false}
      - plots/training.csv: {cache: false}
      - plots/risk_vs_accuracy.png: {cache: false}
      - plots/input_risk.png: {cache: false}
      - plots/descent.png: {cache: false}
      - plots/training.png: {cache: false}
      - artifacts/report.html  # holds thumbnails of the images, so it stays out of Git

plots:
  - Transfer risk against accuracy:
      template: stages/templates/risk.json
      x: transfer_risk
      y: {plots/pairs.csv: accuracy}
  - Input risk:
      template: stages/templates/heat_map.json
      x: target
      y: {plots/pairs.csv: source}
  - Descent:
      template: stages/templates/curves.json
      x: epoch
      y: {plots/descent.csv: output_risk}
  - Training:
      template: stages/templates/curves.json
      x: epoch
      y: {plots/training.csv: loss}
  - Regression risk against regret:
      template: stages/templates/regret.json
      x: risk
      y: {plots/regression.csv: regret}
  - plots/risk_vs_accuracy.png
  - plots/input_risk.png
  - plots/descent.png
  - plots/training.png
  - plots/regression.png
