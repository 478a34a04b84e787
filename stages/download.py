"""Copy the data set's files into data/raw."""

from catleaf.core.console import program
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.tables.sources.fetch import fetch_all

with program():
    fetch_all(load_settings(), workspace.RAW)
