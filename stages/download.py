"""Copy the data set's files into data/raw."""

from catleaf.runtime.console import program
from catleaf.settings import workspace
from catleaf.settings.params import load_settings
from catleaf.sources.fetch import fetch_all

with program():
    fetch_all(load_settings(), workspace.RAW)
