# A stage lists the folders of catleaf that it imports, so an edit reruns only what it can change.
stages:
  check:
    cmd: python -m stages.check
    deps:
      - stages/check.py
      - catleaf/core
      - catleaf/cluster
    params:
      - params.yaml:
    outs:
      - data/engine.json

  download:
    cmd: python -m stages.download
    deps:
      - ${input_dir}
      - stages/download.py
      - catleaf/core
      - catleaf/sources
    params:
      - dataset
      - datasets.${dataset}
    outs:
      - data/raw

  prepare:
    cmd: python -m stages.prepare
    deps:
      - data/engine.json
      - data/raw
      - stages/prepare.py
      - catleaf/core
      - catleaf/tables
      - catleaf/prepare
      - catleaf/cluster
    params:
      - dataset
      - datasets.${dataset}
      - split
      - prepare
    outs:
      - data/prepared

  encode:
    cmd: python -m stages.encode
    deps:
      - data/prepared/train.parquet
      - stages/encode.py
      - catleaf/core
      - catleaf/tables
      - catleaf/prepare
      - catleaf/trees
      - catleaf/encode
      - catleaf/cluster
    params:
      - encode
      - gb
      - loo
      - auto
    outs:
      - data/encoded

  train:
    cmd: python -m stages.train
    deps:
      - data/prepared/preparation.zip
      - data/prepared/train.parquet
      - data/encoded
      - stages/train.py
      - catleaf/core
      - catleaf/tables
      - catleaf/prepare
      - catleaf/trees
      - catleaf/encode
      - catleaf/models
      - catleaf/chain
      - catleaf/cluster
    params:
      - split
      - prepare
      - encode
      - gb
      - loo
      - auto
      - train
    outs:
      - data/model.catleaf

  baselines:
    cmd: python -m stages.baselines
    deps:
      - data/prepared
      - stages/baselines.py
      - catleaf/core
      - catleaf/tables
      - catleaf/prepare
      - catleaf/trees
      - catleaf/encode
      - catleaf/models
      - catleaf/chain
      - catleaf/evaluate
      - catleaf/cluster
    outs:
      - data/baselines.json

  evaluate:
    cmd: python -m stages.evaluate
    deps:
      - data/prepared
      - data/encoded
      - data/model.catleaf
      - data/baselines.json
      - stages/evaluate.py
      - catleaf/core
      - catleaf/tables
      - catleaf/prepare
      - catleaf/trees
      - catleaf/encode
      - catleaf/models
      - catleaf/chain
      - catleaf/evaluate
      - catleaf/cluster
    params:
      - dataset
      - cv
      - audit
    outs:
      - data/assessment.zip
      - data/plots
    metrics:
      - metrics/auc.json:
          cache: false

  predict:
    cmd: python -m stages.predict
    deps:
      - data/raw
      - data/model.catleaf
      - stages/predict.py
      - catleaf/core
      - catleaf/tables
      - catleaf/prepare
      - catleaf/trees
      - catleaf/encode
      - catleaf/models
      - catleaf/chain
      - catleaf/cluster
    outs:
      - data/predictions

  report:
    cmd: python -m stages.report
    deps:
      - data/prepared/train.parquet
      - data/encoded
      - data/model.catleaf
      - data/assessment.zip
      - stages/report.py
      - catleaf/core
      - catleaf/tables
      - catleaf/prepare
      - catleaf/trees
      - catleaf/encode
      - catleaf/models
      - catleaf/chain
      - catleaf/evaluate
      - catleaf/report
      - catleaf/cluster
    outs:
      - data/report.html

plots:
  - data/plots/roc.json:
      title: ROC
      template: simple
      x: false_positive_rate
      y: true_positive_rate
  - data/plots/precision_recall.json:
      title: Precision and recall
      template: simple
      x: recall
      y: precision
  - data/plots/calibration.json:
      title: Calibration
      x: predicted
      y: observed
  - data/plots/lift.json:
      title: Lift
      template: simple
      x: share_of_rows
      y: lift
  - data/plots/importance.json:
      title: Importance
      template: bar_horizontal_sorted
      x: importance
      y: column
