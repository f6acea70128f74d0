"""A table with the values that engines disagree on, and random filters over it."""

import datetime as dt
import random
from decimal import Decimal
from zoneinfo import ZoneInfo

NAN, INF = float("nan"), float("inf")
NOON = dt.datetime(2026, 3, 29, 12)

# Each column's type and values. A filter's constants come from the same values.
COLUMNS = {
    "n": ("int8", [-128, 0, 1, 127]),
    "big": ("int64", [-(2**63) + 1, 2**53, 2**53 + 1, 7]),
    "x": ("float64", [NAN, -INF, -0.0, 0.0, 0.1, 1e300, INF]),
    "f": ("float32", [NAN, -0.0, 0.1, 0.5, 3.0]),
    "price": ("decimal(9,2)", [Decimal(it) for it in ["-0.01", "0", "1.50", "9999999.99"]]),
    "Odd name": ("string", ["", "a", "A", "a%", "a\\", "ab", "it's", "é", "\U0001f989", "\uffee"]),
    "raw": ("binary", [b"", b"\0", b"a", b"\xff"]),
    "ok": ("bool", [False, True]),
    "day": ("date", [dt.date(1969, 12, 31), dt.date(2026, 3, 29), dt.date(9999, 12, 31)]),
    "naive": ("timestamp", [NOON, NOON + dt.timedelta(microseconds=1), NOON.replace(year=1960)]),
    "instant": (
        "timestamptz",
        [NOON.replace(tzinfo=ZoneInfo(it)) for it in ["UTC", "Europe/Berlin", "Asia/Kolkata"]],
    ),
    "nest.depth": ("int32", [1, 2, 3]),
}
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]


def fill(db):
    """Rows in files and in the log, with deletes, an update, and columns that have changed."""
    choose = random.Random(1).choice

    def row(number):
        values = {name: choose([*values, None]) for name, (_, values) in COLUMNS.items()}
        return {"id": number, "nest": choose([{"depth": values.pop("nest.depth")}, None]), **values}

    flat = ", ".join(f'"{name}" {kind}' for name, (kind, _) in COLUMNS.items() if "." not in name)
    db.create("t", f"id int64, old int32, {flat}, nest struct<depth int32>", primary_key="id")
    # Small files have narrow bounds, so that a wrong filter would rule out one that is needed.
    for start in range(0, 120, 3):
        db.insert("t", [row(start + at) for at in range(3)])
        if start < 100:
            db.flush("t")
    db.delete("t", "id % 7 = 0")
    db.update("t", {"old": 5}, "id % 11 = 0")
    db.alter("t", rename={"old": "renamed"}, add="added string")


def filters(count, seed, depth=3):
    """Trees of ("and" | "or", a, b), ("not", a), and (test, column, constant)."""
    rng = random.Random(seed)

    def tree(depth):
        if depth and rng.random() < 0.6:
            joiner = rng.choice(["and", "or", "not"])
            return (joiner, *(tree(depth - 1) for _ in range(1 if joiner == "not" else 2)))
        name = rng.choice(list(COLUMNS))
        kind, values = COLUMNS[name]
        test = rng.choice([*COMPARISONS, "null", "in", *["starts"] * 4 * (kind == "string")])
        if test == "in":
            return test, name, rng.sample([*values, None], 2)
        if kind.startswith(("int8", "decimal")) and rng.random() < 0.2:
            return test, name, rng.choice([Decimal("1.495"), 0.5])
        return test, name, rng.choice(values)

    return [tree(depth) for _ in range(count)]


def build(tree, leaf):
    """The filter as an engine's expression. `leaf` makes one that tests a column."""
    match tree:
        case "and", left, right:
            return build(left, leaf) & build(right, leaf)
        case "or", left, right:
            return build(left, leaf) | build(right, leaf)
        case "not", inner:
            return ~build(inner, leaf)
    return leaf(*tree)


def compare(test, column, constant):
    names = dict(zip(COMPARISONS, ["eq", "ne", "lt", "le", "gt", "ge"], strict=True))
    return getattr(column, f"__{names[test]}__")(constant)
