"""A made-up shop, as a database with a few blanks and errors."""

import datetime

import numpy as np
import polars as pl

_GOODS = {
    "Clothes": (30, "shirt blouse jacket scarf"),
    "Shoes": (80, "sneaker boot sandal loafer"),
    "Kitchen": (40, "pan kettle knife whisk"),
    "Garden": (20, "hose rake shovel planter"),
    "Toys": (12, "puzzle doll kite robot"),
}
_STYLES = "blue red large small classic modern sturdy light soft deluxe"
_CITIES = "Lisbon/Portugal Porto/Portugal Lyon/France Paris/France Graz/Austria Osaka/Japan"
_BLANK, _WRONG = 0.02, 0.005  # shares of the cells of some columns


def shop(orders: int, seed: int = 0) -> dict[str, pl.DataFrame]:
    """Tables by name, with about 1.2 rows in all for each order.

    An order goes to its customer's city, and costs its product's price times its quantity. A
    product's category shows in its name, and mostly in its brand.
    """
    rng = np.random.default_rng(seed)
    people, goods = max(20, orders // 8), max(40, orders // 12)
    places = pl.Series(_CITIES.split()).str.split("/")[rng.integers(6, size=people)]
    customers = pl.DataFrame(
        {"customer_id": np.arange(people) + 1, "city": places.list[0], "country": places.list[1]}
    )
    category, styles = rng.integers(len(_GOODS), size=goods), pl.Series(_STYLES.split())
    nouns = pl.Series([noun for _, listed in _GOODS.values() for noun in listed.split()])
    words = [styles[rng.integers(len(styles), size=goods)] for _ in range(2)]
    words.append(nouns[4 * category + rng.integers(4, size=goods)])
    usual = np.array([price for price, _ in _GOODS.values()])[category]
    products = pl.DataFrame(
        {
            "product_id": np.arange(goods) + 1,
            "name": (words[0] + " " + words[1] + " " + words[2]).str.to_titlecase(),
            "brand": "Brand " + pl.Series(3 * category + rng.integers(4, size=goods)).cast(str),
            "category": pl.Series(list(_GOODS))[category],
            "price": (usual * rng.lognormal(0, 0.2, goods)).round(2),
        }
    )
    customer, product = rng.integers(people, size=orders), rng.integers(goods, size=orders)
    quantity, first = rng.integers(1, 5, size=orders), datetime.date(2024, 1, 1).toordinal()
    days = np.sort(rng.integers(700, size=orders)) + first - datetime.date(1970, 1, 1).toordinal()
    placed = pl.DataFrame(
        {
            "order_id": np.arange(orders) + 1,
            "customer_id": customer + 1,
            "product_id": product + 1,
            "ordered": pl.Series(days).cast(pl.Date),
            "quantity": quantity,
            "total": (products["price"].to_numpy()[product] * quantity).round(2),
            "ship_city": customers["city"][customer],
        }
    )

    def spoiled(table: pl.DataFrame, *names: str) -> pl.DataFrame:
        for name in names:
            rows, chance = np.arange(len(table)), rng.random(len(table))
            rows[chance < _WRONG] = rng.integers(len(table), size=(chance < _WRONG).sum())
            table = table.with_columns(table[name][rows].set(pl.Series(chance > 1 - _BLANK), None))
        return table

    return {
        "customers": customers,
        "products": spoiled(products, "category"),
        "orders": spoiled(placed, "total", "ship_city"),
    }
