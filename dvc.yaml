# A stage runs one or more of the steps in stages/. Steps that rerun together share a stage, since starting one takes
# longer than most steps' work. data/checked/STEP.json is a checksum of the code that a step runs.
stages:
  check:
    cmd: python -m catleaf stage check record
    deps:
      - params.yaml
      - catleaf
      - stages
    outs:
      - data/engine.json
      - data/checked

  download:
    cmd: python -m catleaf stage download
    deps:
      - ${input_dir}
      - stages/download.py
      - catleaf/sources
    params:
      - dataset
      - datasets.${dataset}
    outs:
      - data/raw

  prepare:
    cmd: python -m catleaf stage prepare
    deps:
      - data/checked/prepare.json
      - data/engine.json
      - data/raw
    params:
      - dataset
      - datasets.${dataset}
      - split
      - prepare
    outs:
      - data/prepared

  baselines:
    cmd: python -m catleaf stage baselines
    deps:
      - data/checked/baselines.json
      - data/prepared
    outs:
      - data/baselines.json

  train:
    cmd: python -m catleaf stage encode train
    deps:
      - data/checked/encode.json
      - data/checked/train.json
      - data/prepared/preparation.zip
      - data/prepared/train.parquet
    params:
      - split
      - prepare
      - encode
      - gb
      - loo
      - auto
      - train
    outs:
      - data/encoded
      - data/model.catleaf

  evaluate:
    cmd: python -m catleaf stage evaluate report predict
    deps:
      - data/checked/evaluate.json
      - data/checked/report.json
      - data/checked/predict.json
      - data/raw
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
      - data/report.html
      - data/predictions
    metrics:
      - metrics/auc.json:
          cache: false

  # So that `dvc repro` can name every step. Each depends on a file that never changes, and so never reruns.
  encode:
    cmd: echo The train stage encodes.
    deps:
      - data/encoded/.done

  predict:
    cmd: echo The evaluate stage predicts.
    deps:
      - data/predictions/.done

  report:
    cmd: echo The evaluate stage writes the report.
    deps:
      - data/predictions/.done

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
