stages:
  download:
    cmd: catleaf stage download
    deps:
      - ${input_dir}
    params:
      - dataset
      - datasets.${dataset}
    outs:
      - data/raw

  prepare:
    cmd: catleaf stage prepare
    deps:
      - data/raw
    params:
      - dataset
      - datasets.${dataset}
      - split
      - prepare
    outs:
      - data/prepared

  encode:
    cmd: catleaf stage encode
    deps:
      - data/prepared/train.parquet
    params:
      - encode
      - gb
      - loo
      - auto
    outs:
      - data/encoded

  train:
    cmd: catleaf stage train
    deps:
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
    outs:
      - data/model.catleaf

  baselines:
    cmd: catleaf stage baselines
    deps:
      - data/prepared
    outs:
      - data/baselines.json

  evaluate:
    cmd: catleaf stage evaluate
    deps:
      - data/prepared
      - data/encoded
      - data/model.catleaf
      - data/baselines.json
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
    cmd: catleaf stage predict
    deps:
      - data/raw
      - data/model.catleaf
    outs:
      - data/predictions

  report:
    cmd: catleaf stage report
    deps:
      - data/prepared/train.parquet
      - data/model.catleaf
      - data/assessment.zip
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
