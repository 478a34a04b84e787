"""The classic leaf recipe as one plain script, the peer of a cold `dvc repro`. Its argument is Adult's file."""

import sys

import pandas as pd
import xgboost
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

table = pd.read_csv(sys.argv[1], header=None).apply(lambda column: pd.factorize(column)[0])
y = table.pop(14)
X, X_held, y, y_held = train_test_split(table.to_numpy("float32"), y, test_size=0.2, random_state=0)
print(cross_val_score(DecisionTreeClassifier(max_depth=8), X, y, cv=5, scoring="roc_auc").mean())

trees = GradientBoostingClassifier(max_leaf_nodes=5, max_depth=None, random_state=0).fit(X, y)
encoder = OneHotEncoder()
logistic = LogisticRegression(solver="liblinear").fit(encoder.fit_transform(trees.apply(X)[:, :, 0]), y)
print(roc_auc_score(y_held, logistic.decision_function(encoder.transform(trees.apply(X_held)[:, :, 0]))))

booster = xgboost.train({"tree_method": "exact"}, xgboost.DMatrix(X, y), 20)
print(roc_auc_score(y_held, booster.predict(xgboost.DMatrix(X_held))))
