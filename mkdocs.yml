site_name: transfer-risk
strict: true
validation:
  anchors: warn
  omitted_files: warn
exclude_docs: api.py
theme:
  name: mkdocs
  highlightjs: false  # it would load from another host, and the dark mode fails without it
extra_css: [narrow.css]
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - How to:
      - Install: install.md
      - Give it your data: inputs.md
      - Columns, groups and dates: columns.md
      - Decide what to train: deciding.md
      - Label: labelling.md
      - Check, audit and monitor: checking.md
      - Act on the answers: acting.md
      - Ship a model: shipping.md
      - Keep a study: studies.md
      - Rerun the paper: paper.md
      - Work at scale: scale.md
  - Reference:
      - Params: params.md
      - Python: api.md
      - Formats: formats.md
      - Architecture: architecture.md
  - Classifier: classifier.md
  - Method: method.md
  - Benchmarks: benchmarks.md
