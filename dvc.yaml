# The paper: images -> features -> source models -> risks -> full transfer -> report
# With run_plan in params.yaml, `plan` also builds the best model for each target.
stages:
  stamp:
    desc: A digest of the code that each stage imports.
    cmd: python -m stages.code
    always_changed: true
    outs:
      - stamps/code: {cache: false, persist: true}

  download:
    cmd: python -m stages.download
    params: [download]
    deps:
      - stamps/code/download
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
        - stamps/code/resize
      outs:
        - artifacts/pixels/${key}

  features:
    foreach: ${domains}
    do:
      cmd: python -m stages.features "${key}"
      params: [features]
      deps:
        - artifacts/pixels/${key}
        - stamps/code/features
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
        - stamps/code/source_model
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
      - stamps/code/views
    outs:
      - artifacts/views

  input_risk:
    cmd: python -m stages.input_risk
    params: [domains, sources, targets, input_transports, input_risk]
    deps:
      - artifacts/pixels
      - stamps/code/input_risk
    outs:
      - artifacts/input_risk.json

  output_risk:
    cmd: python -m stages.output_risk
    params: [domains, sources, targets, class_map, seeds, split, input_transports, output_risk]
    deps:
      - artifacts/features
      - artifacts/sources
      - artifacts/views
      - stamps/code/output_risk
    outs:
      - artifacts/output_risk.json

  transfer_risk:
    cmd: python -m stages.transfer_risk
    params: [transfer_risk]
    deps:
      - artifacts/input_risk.json
      - artifacts/output_risk.json
      - stamps/code/transfer_risk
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
      - stamps/code/scores
    outs:
      - artifacts/scores.json
      - artifacts/estimates.json

  own_scores:
    desc: The scores that params.yaml names.
    cmd: python -m stages.own_scores
    params: [scores, domains, sources, targets, class_map, seeds, split, source_model]
    deps:
      - artifacts/features
      - artifacts/sources
      - artifacts/views
      - artifacts/transports.json
      - stamps/code/own_scores
    outs:
      - artifacts/own_scores.json

  transfer:
    cmd: python -m stages.transfer
    params: [domains, sources, targets, class_map, seeds, split, transfer, source_model.hidden]
    deps:
      - artifacts/pixels
      - artifacts/features
      - artifacts/sources
      - artifacts/views
      - artifacts/transports.json
      - stamps/code/transfer
    outs:
      - artifacts/models
      - artifacts/transfer.json

  plan:
    cmd: python -m stages.plan
    params: [run_plan, domains, sources, targets, unlabelled, tests, class_map, columns, seeds, split, plan, label_next, resize, features, input_transports]
    deps:
      - artifacts/pixels
      - stamps/code/plan
    outs:
      - artifacts/plan
      - artifacts/label_next
      - metrics/plan.json: {cache: false}

  regression:
    cmd: python -m stages.regression
    params: [regression]
    deps:
      - stamps/code/regression
    outs:
      - plots/regression.csv: {cache: false}
      - plots/regression.png: {cache: false}

  report:
    cmd: python -m stages.report
    params: [download, domains, sources, targets, class_map, seeds, resize, features, source_model, split, input_transports, input_risk, output_risk, transfer_risk, transfer, scores]
    deps:
      - artifacts/pixels
      - artifacts/scores.json
      - artifacts/own_scores.json
      - artifacts/estimates.json
      - artifacts/features
      - artifacts/transfer_risk.json
      - artifacts/transfer.json
      - artifacts/plan/answers.json
      - metrics/plan.json
      - stamps/code/report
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
      - plots/within_targets.png: {cache: false}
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
  - plots/within_targets.png
  - plots/risk_vs_accuracy.png
  - plots/input_risk.png
  - plots/descent.png
  - plots/training.png
  - plots/regression.png
