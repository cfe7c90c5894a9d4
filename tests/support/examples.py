"""The feeds in examples/, and their right answers, worked out from the data files."""

from datetime import date
from decimal import Decimal

from tests.support.places import ROOT

FOLDER = ROOT / "examples"
CONFIG = (FOLDER / "careplus.toml").read_text(encoding="utf-8")
HASH_KEY = "a key for the examples only"

# Lake key to content: drops under */inbox/, and Firehose objects under app-events/raw/.
OBJECTS = {
    path.relative_to(FOLDER / "lake").as_posix(): path.read_bytes()
    for path in sorted((FOLDER / "lake").rglob("*"))
    if path.is_file()
}

# read, loaded, duplicates, rejected
COUNTS = {
    "customers": (5, 4, 0, 1),
    "addresses": (4, 2, 0, 2),
    "sales": (7, 4, 1, 2),
    "stock_counts": (6, 4, 0, 2),
    "app_events": (8, 6, 1, 1),
}

ROWS = {
    "SELECT customer_id, phone, tier, LENGTH(email) FROM customers ORDER BY 1": [
        (1, "****0101", "Basic", 64),
        (2, "****0102", "Plus", 64),
        (3, "****0103", "Plus", None),
        (4, None, "Trial", 64),
    ],
    "SELECT address_id, customer_id, city FROM addresses ORDER BY 1": [(10, 1, "Lyon"), (11, 2, "Köln")],
    "SELECT sale_id, event_date, amount, shipped_at IS NULL FROM sales ORDER BY 1": [
        (100, date(2025, 7, 1), Decimal("19.98"), False),
        (101, date(2025, 7, 1), Decimal("129.00"), True),
        (102, date(2025, 7, 2), Decimal("74.50"), True),
        (105, date(2025, 7, 2), Decimal("149.00"), True),
    ],
    "SELECT depot, sku, quantity FROM stock_counts ORDER BY 1, 2": [
        ("Köln", "CABLE-2M", 1200),
        ("Köln", "MODEM-1", None),
        ("Lyon", "CABLE-2M", 480),
        ("Lyon", "ROUTER-5", 35),
    ],
    'SELECT event_id, user_id, duration_ms, "date", "week" FROM app_events ORDER BY 1': [
        ("m1", None, None, date(2025, 7, 5), date(2025, 6, 29)),
        ("m2", "u3", None, date(2025, 7, 6), date(2025, 7, 6)),
        ("w1", "u1", 120, date(2025, 7, 5), date(2025, 6, 29)),
        ("w2", "u2", 95, date(2025, 7, 5), date(2025, 6, 29)),
        ("w3", "u2", None, date(2025, 7, 5), date(2025, 6, 29)),
        ("w5", "u1", None, date(2025, 7, 5), date(2025, 6, 29)),
    ],
}

# The rows of each aggregate's file, by logger.
AGGREGATES = {
    "by_action": {"mobile": [("purchase", 1, 1), ("view", 1, 0)], "web": [("purchase", 1, 1), ("view", 3, 2)]},
    "buyers": {"mobile": [(date(2025, 7, 6), 1, 1)], "web": [(date(2025, 6, 29), 1, 1)]},
}

EXPORT_KEY = "exports/sales_by_tier.csv"
EXPORT_ROWS = [["tier", "sales", "amount"], ["Basic", "2", "168.98"], ["Plus", "2", "203.50"]]

# Address 13 and sale 103 wait for this customer, and the export's Basic row then becomes 3 sales of 178.97.
LATE_CUSTOMER = (
    "customers/inbox/customers_2025-07-03.csv",
    b"customer_id,email,phone,born_on,tier,joined_on\n6,customer6@example.com,,,Basic,2025-07-02\n",
)

# Pieces of the personal values, which may appear nowhere outside raw.
PERSONAL = ("example.com", "202 555", "1980-03-14", "1988-02-17", "Example Street")
