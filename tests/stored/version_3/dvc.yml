# `transfer-risk upgrade` rewrites these stages, and keeps any that you add.
stages:
  stamp:
    desc: Fingerprints of what DVC cannot see, such as the installed library.
    cmd: python -m stages.stamp
    always_changed: true
    outs:
    - stamps:
        cache: false
        persist: true
  download:
    cmd: python -m stages.download
    params:
    - download
    deps:
    - stamps/library.json
    outs:
    - artifacts/dataset:
        persist: true
  plan:
    cmd: python -m stages.plan
    params:
    - domains
    - sources
    - targets
    - unlabelled
    - tests
    - class_map
    - columns
    - seeds
    - split
    - plan
    - label_next
    - resize
    - features
    - input_transports
    - source_model
    - transfer
    - input_risk
    - output_risk
    - transfer_risk
    deps:
    - artifacts/dataset
    - stamps/domains
    - stamps/plan.json
    - stamps/library.json
    outs:
    - artifacts/plan
    - artifacts/label_next
    metrics:
    - metrics/plan.json:
        cache: false
  report:
    cmd: python -m stages.page
    deps:
    - artifacts/plan/answers.json
    - metrics/plan.json
    - stamps/library.json
    metrics:
    - metrics/headline.json:
        cache: false
    outs:
    - metrics/table.md:
        cache: false
    - artifacts/report.html
plots: []
