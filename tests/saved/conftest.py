import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_sales():
    """A table with every kind of column that the command reads, as a file would spell it."""

    def make_sales(n, seed):
        rng, words = (
            np.random.default_rng(seed),
            ["sunny", "quiet", "damp", "noisy", "new", "old", "roomy", "narrow", "bright", "dark"],
        )
        area, town = rng.uniform(30, 200, n).round(1), rng.choice(["Århus", "Bergen", "BERGEN", "Cork"], n)
        remarks = [" ".join(rng.choice(words, 7)) for _ in range(n)]
        price = 90 + 3 * area + 0.02 * (area - 110) ** 2 + 150 * (town == "Cork") + rng.normal(0, 25, n)
        price += [40 * text.count("sunny") for text in remarks]
        table = pd.DataFrame(
            {
                "ref": [f"R{seed}-{row:04}" for row in range(n)],
                "area": area,
                "share": [f"{each}%" for each in rng.integers(1, 100, n)],
                "town": town,
                "street": [f"S{row % 55}" for row in range(n)],
                "sold": (pd.Timestamp("2023-01-13") + pd.to_timedelta(rng.integers(0, 600, n), "D")).strftime(
                    "%d/%m/%Y"
                ),
                "called": pd.Timestamp("2024-05-01") + pd.to_timedelta(rng.integers(0, 3000, n), "min"),
                "opens": [f"{hour}:30" for hour in rng.integers(6, 12, n)],
                "remarks": remarks,
                "price": price.round(2),
            }
        )
        for row, name in enumerate(["area", "town", "sold", "remarks"], start=1):
            table.loc[row, name] = None
        return table

    return make_sales
