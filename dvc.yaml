# A stage lists the code that it runs locally, so an edit reruns only what it can change. data/engine.json stands
# for the code that all stages from prepare on share and, under Dask, for that engine's code.
stages:
  check:
    cmd: python -m stages.check
    deps:
      - stages/check.py
      - catleaf/runtime
      - catleaf/settings
      - catleaf/saved
      - catleaf/tables
      - catleaf/tasks
      - catleaf/prepare
      - catleaf/engines/dask
    params:
      - params.yaml:
    outs:
      - data/engine.json

  download:
    cmd: python -m stages.download
    deps:
      - ${input_dir}
      - stages/download.py
      - catleaf/runtime
      - catleaf/settings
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
      - catleaf/engines/__init__.py
      - catleaf/engines/local/prepare.py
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
      - data/engine.json
      - data/prepared/train.parquet
      - stages/encode.py
      - catleaf/trees
      - catleaf/features
      - catleaf/engines/__init__.py
      - catleaf/engines/local/encode.py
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
      - data/engine.json
      - data/prepared/preparation.zip
      - data/prepared/train.parquet
      - data/encoded
      - stages/train.py
      - catleaf/trees
      - catleaf/features
      - catleaf/solver
      - catleaf/learners
      - catleaf/model
      - catleaf/engines/__init__.py
      - catleaf/engines/local/train.py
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
      - data/engine.json
      - data/prepared
      - stages/baselines.py
      - catleaf/trees
      - catleaf/features
      - catleaf/solver
      - catleaf/learners
      - catleaf/model
      - catleaf/evaluate/baselines.py
      - catleaf/engines/__init__.py
      - catleaf/engines/local/baselines.py
    outs:
      - data/baselines.json

  evaluate:
    cmd: python -m stages.evaluate
    deps:
      - data/engine.json
      - data/prepared
      - data/encoded
      - data/model.catleaf
      - data/baselines.json
      - stages/evaluate.py
      - catleaf/trees
      - catleaf/features
      - catleaf/solver
      - catleaf/learners
      - catleaf/model
      - catleaf/audit
      - catleaf/evaluate/assessment.py
      - catleaf/evaluate/baselines.py
      - catleaf/evaluate/curves.py
      - catleaf/engines/__init__.py
      - catleaf/evaluate/verdict.py
      - catleaf/evaluate/classes.py
      - catleaf/evaluate/decision.py
      - catleaf/evaluate/dependence.py
      - catleaf/evaluate/raw_values.py
      - catleaf/evaluate/segments.py
      - catleaf/engines/local/evaluate.py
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
      - data/engine.json
      - data/raw
      - data/model.catleaf
      - stages/predict.py
      - catleaf/trees
      - catleaf/features
      - catleaf/solver
      - catleaf/learners
      - catleaf/model
      - catleaf/engines/__init__.py
      - catleaf/engines/local/predict.py
    outs:
      - data/predictions

  report:
    cmd: python -m stages.report
    deps:
      - data/engine.json
      - data/prepared/train.parquet
      - data/encoded
      - data/model.catleaf
      - data/assessment.zip
      - stages/report.py
      - catleaf/trees
      - catleaf/features
      - catleaf/solver
      - catleaf/learners
      - catleaf/model
      - catleaf/audit
      - catleaf/evaluate/assessment.py
      - catleaf/evaluate/curves.py
      - catleaf/report
      - catleaf/engines/__init__.py
      - catleaf/evaluate/classes.py
      - catleaf/evaluate/verdict.py
      - catleaf/evaluate/decision.py
      - catleaf/evaluate/dependence.py
      - catleaf/evaluate/raw_values.py
      - catleaf/evaluate/segments.py
      - catleaf/engines/local/report.py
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
