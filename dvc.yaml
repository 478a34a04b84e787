stages:
  download:
    cmd: python -m stages.download
    deps:
      - stages/download.py
      - catleaf/tables/sources
      - ${input_dir}
    params:
      - dataset
      - datasets.${dataset}
      - related
      - tables
    outs:
      - data/raw

  prepare:
    cmd: python -m stages.prepare
    deps:
      - stages/prepare.py
      - catleaf
      - data/raw
    params:
      - dataset
      - datasets.${dataset}
      - tables
      - labels
      - split
      - prepare
      - audit
      - engine.kind
      - engine.partition_rows
      - catleaf.yaml: [version]
    outs:
      - data/prepared

  encode:
    cmd: python -m stages.encode
    deps:
      - stages/encode.py
      - catleaf
      - data/prepared/train.parquet
    params:
      - encode
      - gb
      - loo
      - auto
      - catleaf.yaml: [version]
    outs:
      - data/encoded

  train:
    cmd: python -m stages.train
    deps:
      - stages/train.py
      - catleaf
      - data/prepared/preparation.zip
      - data/prepared/train.parquet
      - data/encoded
    params:
      - split
      - prepare
      - encode
      - gb
      - loo
      - auto
      - train
      - catleaf.yaml: [version]
    outs:
      - data/model.catleaf

  baselines:
    cmd: python -m stages.baselines
    deps:
      - stages/baselines.py
      - catleaf
      - data/prepared
    params:
      - catleaf.yaml: [version]
    outs:
      - data/baselines.json

  evaluate:
    cmd: python -m stages.evaluate
    deps:
      - stages/evaluate.py
      - catleaf
      - data/prepared
      - data/encoded
      - data/model.catleaf
      - data/baselines.json
    params:
      - dataset
      - labels
      - cv
      - audit
      - catleaf.yaml: [version]
    outs:
      - data/assessment.zip
      - data/plots
    metrics:
      - metrics/auc.json:
          cache: false

  report:
    cmd: python -m stages.report
    deps:
      - stages/report.py
      - catleaf
      - data/prepared/train.parquet
      - data/encoded
      - data/model.catleaf
      - data/assessment.zip
    params:
      - catleaf.yaml: [version]
    outs:
      - data/report.html

  predict:
    cmd: python -m stages.predict
    deps:
      - stages/predict.py
      - catleaf
      - data/raw
      - data/model.catleaf
      - data/assessment.zip
    params:
      - tables
      - labels
      - predict
      - catleaf.yaml: [version]
    outs:
      - data/predictions

artifacts:
  model:
    path: data/predictions/final.catleaf
    type: model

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
