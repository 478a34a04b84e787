"""The scikit-learn face of each step."""
