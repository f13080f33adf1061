# `transfer-risk upgrade` rewrites these stages, and keeps any that you add.
stages:
  stamp:
    desc: Fingerprints of what DVC cannot see, such as the installed library.
    cmd: python -m stages.stamp
    always_changed: true
    outs:
    - stamps:
        cache: false
  download:
    cmd: python -m stages.download
    params:
    - download
    deps:
    - stamps/library.json
    outs:
    - artifacts/dataset:
        persist: true
  resize:
    foreach: ${domains}
    do:
      cmd: python -m stages.resize "${key}"
      params:
      - resize
      deps:
      - ${item}
      - stamps/library.json
      - stamps/domains/${key}.json
      outs:
      - artifacts/pixels/${key}
  features:
    foreach: ${domains}
    do:
      cmd: python -m stages.features "${key}"
      params:
      - features
      deps:
      - artifacts/pixels/${key}
      - stamps/library.json
      - stamps/weights.json
      outs:
      - artifacts/features/${key}
  source_model:
    foreach: ${domains}
    do:
      cmd: python -m stages.source_model "${key}"
      params:
      - source_model
      - sources
      - class_map
      deps:
      - artifacts/pixels/${key}
      - artifacts/features/${key}
      - stamps/library.json
      outs:
      - artifacts/sources/${key}
  views:
    desc: The targets as each source sees them, where that differs from the shared
      features.
    cmd: python -m stages.views
    params:
    - domains
    - sources
    - targets
    - features
    - source_model.depth
    - input_transports
    deps:
    - artifacts/pixels
    - artifacts/features
    - artifacts/sources
    - stamps/library.json
    outs:
    - artifacts/views
  input_risk:
    cmd: python -m stages.input_risk
    params:
    - domains
    - sources
    - targets
    - input_transports
    - input_risk
    deps:
    - artifacts/pixels
    - stamps/library.json
    outs:
    - artifacts/input_risk.json
  output_risk:
    cmd: python -m stages.output_risk
    params:
    - domains
    - sources
    - targets
    - class_map
    - seeds
    - split
    - input_transports
    - output_risk
    deps:
    - artifacts/features
    - artifacts/sources
    - artifacts/views
    - stamps/library.json
    outs:
    - artifacts/output_risk.json
  transfer_risk:
    cmd: python -m stages.transfer_risk
    params:
    - transfer_risk
    deps:
    - artifacts/input_risk.json
    - artifacts/output_risk.json
    - stamps/library.json
    outs:
    - artifacts/transfer_risk.json
    - artifacts/transports.json
    - metrics/ranking.json:
        cache: false
  scores:
    cmd: python -m stages.scores
    params:
    - domains
    - sources
    - targets
    - class_map
    - seeds
    - split
    - source_model
    - transfer
    deps:
    - artifacts/features
    - artifacts/sources
    - artifacts/views
    - artifacts/transports.json
    - stamps/library.json
    outs:
    - artifacts/scores.json
    - artifacts/estimates.json
  transfer:
    cmd: python -m stages.transfer
    params:
    - domains
    - sources
    - targets
    - class_map
    - seeds
    - split
    - transfer
    - source_model.hidden
    deps:
    - artifacts/pixels
    - artifacts/features
    - artifacts/sources
    - artifacts/views
    - artifacts/transports.json
    - stamps/library.json
    outs:
    - artifacts/models
    - artifacts/transfer.json
  regression:
    cmd: python -m stages.regression
    params:
    - regression
    deps:
    - stamps/library.json
    outs:
    - plots/regression.csv:
        cache: false
    - plots/regression.png:
        cache: false
  report:
    cmd: python -m stages.report
    params:
    - download
    - domains
    - sources
    - targets
    - class_map
    - seeds
    - resize
    - features
    - source_model
    - split
    - input_transports
    - input_risk
    - output_risk
    - transfer_risk
    - transfer
    deps:
    - artifacts/pixels
    - artifacts/scores.json
    - artifacts/estimates.json
    - artifacts/features
    - artifacts/transfer_risk.json
    - artifacts/transfer.json
    - stamps/library.json
    metrics:
    - metrics/headline.json:
        cache: false
    outs:
    - metrics/summary.json:
        cache: false
    - metrics/scores.json:
        cache: false
    - metrics/environment.json:
        cache: false
    - metrics/table.md:
        cache: false
    - plots/pairs.csv:
        cache: false
    - plots/descent.csv:
        cache: false
    - plots/training.csv:
        cache: false
    - plots/risk_vs_accuracy.png:
        cache: false
    - plots/input_risk.png:
        cache: false
    - plots/descent.png:
        cache: false
    - plots/training.png:
        cache: false
    - artifacts/report.html
plots:
- Transfer risk against accuracy:
    template: stages/templates/risk.json
    x: transfer_risk
    y:
      plots/pairs.csv: accuracy
- Input risk:
    template: stages/templates/heat_map.json
    x: target
    y:
      plots/pairs.csv: source
- Descent:
    template: stages/templates/curves.json
    x: epoch
    y:
      plots/descent.csv: output_risk
- Training:
    template: stages/templates/curves.json
    x: epoch
    y:
      plots/training.csv: loss
- Regression risk against regret:
    template: stages/templates/regret.json
    x: risk
    y:
      plots/regression.csv: regret
- plots/risk_vs_accuracy.png
- plots/input_risk.png
- plots/descent.png
- plots/training.png
- plots/regression.png
