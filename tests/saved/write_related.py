"""Write a small model with related tables, and those tables: python -m tests.saved.write_related

Run it once for each new format version. The folders of earlier versions are never rewritten.
"""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from catleaf import CatLeafRegressor, save
from catleaf.core.saved.records import FORMAT_VERSION
from catleaf.features import history_choice, related_choice
from tests.shops import shop, write_tables

if __name__ == "__main__":
    folder, tables = Path(__file__).with_name(f"related{FORMAT_VERSION}"), shop(20)
    folder.mkdir()
    orders = tables["orders"]
    returned = (orders.ordered_at + pd.Timedelta(days=9)).dt.floor("D").where(orders.order_id % 4 == 0)
    tables["orders"] = orders.assign(
        returned=returned, rating=np.where(orders.order_id % 3, orders.order_id % 5, np.nan)
    )
    labels = {"events": "orders", "outcome": "sum:amount", "where": "channel <> 'shop'", "horizon": "30d"}
    model = CatLeafRegressor(
        related=write_tables(folder / "shop", tables), entity="customer_id", method="leaf", **labels
    )
    # The screens are overruled, so that every kind of feature is in the model whether or not it helps.
    with patch.object(history_choice, "_MIN_WORTH", -np.inf), patch.object(related_choice, "_MOST_FEATURES", 1000):
        save(model.fit(), folder / "model.catleaf")
    model.predict_active().to_csv(folder / "expected.csv", index=False)
