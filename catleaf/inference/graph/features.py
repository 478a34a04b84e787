"""The encoder's features in the graph's operations."""

from catleaf.features.encoder import Encoder

features_of = Encoder.graph
