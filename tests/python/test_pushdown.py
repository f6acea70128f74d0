"""DuckDB, Polars and PyArrow on a live table: the same answers, from less reading."""

import gc

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import samples

import tablehold
from tablehold._pushdown.source import ScanSource

FILTERS = samples.filters(300, seed=2)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with tablehold.open(tmp_path_factory.mktemp("sample")) as db:
        samples.fill(db)
        yield db


@pytest.fixture
def reads(monkeypatch):
    """The columns, the conditions and the limit that each scan was given."""
    calls, read = [], ScanSource.read

    def spy(self, columns, conditions, limit=None):
        calls.append((columns, list(conditions), limit))
        return read(self, columns, conditions, limit)

    monkeypatch.setattr(ScanSource, "read", spy)
    return calls


def agree(ours, theirs, errors, reads):
    """Runs each filter both ways. Most must be valid for the engine, and most of those pushed."""
    valid = 0
    for tree in FILTERS:
        try:
            expected = theirs(tree)
        except errors:
            continue
        valid += 1
        assert sorted(ours(tree)) == sorted(expected), tree
    assert valid > len(FILTERS) * 0.7
    assert sum(bool(conditions) for _, conditions, _ in reads) > valid * 0.3


def duckdb_sql(tree, params):
    match tree:
        case "and" | "or" as joiner, left, right:
            return f"({duckdb_sql(left, params)} {joiner} {duckdb_sql(right, params)})"
        case "not", inner:
            return f"not ({duckdb_sql(inner, params)})"
    test, name, value = tree
    column = '"' + name.replace(".", '"."') + '"'
    params += {"null": [], "in": value}.get(test, [value])
    forms = {"null": "is null", "in": "in (?, ?)", "starts": "^@ ?"}
    return f"{column} {forms.get(test, f'{test} ?')}"


def test_duckdb_gives_its_own_answers_to_random_filters(sample, reads):
    connection, rows = sample.to_duckdb(), sample.scan("t").to_arrow()
    connection.execute("set timezone = 'America/New_York'")
    connection.from_arrow(rows).create("plain")

    def ids(table, tree):
        sql = duckdb_sql(tree, params := [])
        return connection.execute(f"select id from {table} where {sql}", params).fetchall()

    agree(lambda it: ids("t", it), lambda it: ids("plain", it), duckdb.Error, reads)
    for sql in ["day < date 'infinity'", "naive > timestamp '-infinity'", "x = 'nan'::double"]:
        counts = [
            connection.sql(f"select count(*) from {it} where {sql}").fetchall()
            for it in ["t", "plain"]
        ]
        assert counts[0] == counts[1], sql


def polars_test(test, name, value):
    column = pl.col("nest").struct.field("depth") if "." in name else pl.col(name)
    match test:
        case "null":
            return column.is_null()
        case "in":
            return column.is_in(value)
        case "starts":
            return column.str.starts_with(value)
    return samples.compare(test, column, pl.lit(value))


def test_polars_gives_its_own_answers_to_random_filters(sample, reads):
    lazy, plain = sample.scan("t").to_lazy(), sample.scan("t").to_polars().lazy()

    def ids(frame, tree):
        return frame.filter(samples.build(tree, polars_test)).select("id").collect()["id"]

    errors = (pl.exceptions.PolarsError, TypeError)
    agree(lambda it: ids(lazy, it), lambda it: ids(plain, it), errors, reads)


def arrow_test(test, name, value):
    column = pc.field(*name.split("."))
    match test:
        case "null":
            return column.is_null()
        case "in":
            return column.isin(value)
        case "starts":
            return pc.starts_with(column, value)
    return samples.compare(test, column, pa.scalar(value))


def test_pyarrow_gives_its_own_answers_to_random_filters(sample, reads):
    dataset, plain = sample.scan("t").to_dataset(), sample.scan("t").to_arrow()

    def ours(tree):
        return dataset.to_table(["id"], samples.build(tree, arrow_test))["id"].to_pylist()

    def theirs(tree):
        return plain.filter(samples.build(tree, arrow_test))["id"].to_pylist()

    agree(ours, theirs, pa.ArrowException, reads)


@pytest.fixture
def owls(db):
    db.write("owls", [{"ring": n, "kind": ["barn", "tawny"][n % 2], "g": n * 10} for n in range(6)])
    return db


def test_columns_filters_and_limits_reach_the_scan(owls, reads):
    connection, rows = owls.to_duckdb(), owls.scan("owls")
    assert connection.sql("select g from owls where ring = 3").fetchall() == [(30,)]
    assert rows.to_lazy().filter(pl.col("ring") == 3).select("g").collect().item() == 30
    assert rows.to_dataset().to_table(["g"], pc.field("ring") == 3).to_pydict() == {"g": [30]}
    for columns, conditions, _ in reads:
        assert {"g"} <= set(columns) <= {"ring", "g"} and conditions == ['"ring" = (3)']
    assert rows.to_lazy().head(2).collect().height == 2
    assert reads[3:] == [(None, [], 2)]
    assert connection.sql("select count(*) from owls").fetchall() == [(6,)]
    assert rows.to_lazy().select(pl.len()).collect().item() == rows.to_dataset().count_rows() == 6


def test_a_limit_and_a_filter_apply_in_the_order_that_they_were_given(owls):
    is_tawny, lazy = pl.col("kind") == "tawny", owls.scan("owls").to_lazy()
    assert lazy.filter(is_tawny).head(2).collect()["ring"].to_list() == [1, 3]
    assert lazy.head(2).filter(is_tawny).collect()["ring"].to_list() == [1]
    first = owls.scan("owls", columns="kind, ring", where="ring > 0", limit=2)
    assert first.to_lazy().filter(is_tawny).collect().rows() == [("tawny", 1)]
    assert first.to_lazy().head(5).collect().height == 2
    assert first.to_dataset().count_rows(filter=pc.field("kind") == "tawny") == 1


def test_a_frame_and_a_dataset_keep_their_snapshot_from_vacuum(owls):
    owls.flush("owls")
    lazy, dataset = owls.scan("owls").to_lazy(), owls.scan("owls").to_dataset()
    owls.write("owls", [{"other": 1}], mode="overwrite")
    gc.collect()
    owls.vacuum(0)
    assert lazy.filter(pl.col("ring") > 3).collect().height == 2
    assert dataset.count_rows(filter=pc.field("ring") > 3) == 2


def test_a_transactions_frame_has_its_writes_so_far_and_no_later_ones(owls):
    with owls.transaction() as tx:
        tx.delete("owls", "ring = 1")
        lazy = tx.scan("owls").to_lazy()
        tx.delete("owls", "ring = 3")
        assert lazy.filter(pl.col("kind") == "tawny").collect()["ring"].to_list() == [3, 5]


def test_changes_and_found_rows_are_frames_and_datasets_too(owls):
    changes = owls.changes("owls", since=0)
    assert changes.to_lazy().filter(pl.col("g") > 30).select("ring").collect().rows() == [
        (4,),
        (5,),
    ]
    assert changes.to_dataset().to_table(["ring"], pc.field("g") > 40).to_pylist() == [{"ring": 5}]


def test_a_dataset_does_what_any_other_does(owls):
    dataset = owls.scan("owls").to_dataset()
    barn = dataset.filter(pc.field("kind") == "barn").filter(pc.field("ring") > 0)
    assert barn.to_table({"twice": pc.field("g") * 2}).to_pydict() == {"twice": [40, 80]}
    assert dataset.head(1, ["ring"]).to_pylist() == [{"ring": 0}]
    assert dataset.take([2])["g"].to_pylist() == [20]
    assert dataset.to_table(filter=pc.field(0) == 5)["g"].to_pylist() == [50]
    assert barn.sort_by([("ring", "descending")]).to_table()["ring"].to_pylist() == [4, 2]
    assert dataset.join(barn, "ring", join_type="left semi").count_rows() == 2
    assert duckdb.sql("select sum(g) from barn where ring < 4").fetchall() == [(20,)]
    assert pl.scan_pyarrow_dataset(dataset).filter(pl.col("ring") == 1).collect().height == 1
    with pytest.raises(pa.ArrowInvalid, match="wings"):
        dataset.to_table(["wings"])


def test_a_dataset_reads_no_row_until_it_is_asked(owls):
    dataset = owls.scan("owls", where="cast(kind as int) > 0").to_dataset()
    assert "kind" in dataset.schema.names
    with pytest.raises(pa.ArrowException, match="barn"):
        dataset.to_table()


def test_each_duckdb_query_reads_the_latest_commit_of_every_table(owls):
    owls.write('A "b"', [{"ring": 1}])
    connection = owls.to_duckdb()
    joined = connection.sql('select count(*) from owls join "A ""b""" using (ring)')
    assert joined.fetchall() == [(1,)]
    owls.insert('A "b"', [{"ring": 2}])
    assert connection.sql(joined.sql_query()).fetchall() == [(2,)]
    owls.alter("owls", rename={"g": "grams"}, drop="kind")
    assert connection.sql("select * from owls where grams = 10").fetchall() == [(1, 10)]

    owls.write("later", [{"n": 1}])
    owls.drop("owls")
    assert owls.to_duckdb(connection).sql("from later").fetchall() == [(1,)]
    with pytest.raises(Exception, match='no table "owls"'):
        connection.sql("from owls").fetchall()


def test_a_commit_between_two_binds_does_not_split_a_duckdb_query(db, monkeypatch):
    from tablehold._pushdown.for_duckdb import Snapshots

    def commit():
        with db.transaction() as tx:
            for table in "ab":
                tx.write(table, [{"n": 1}], mode="append")

    commit()
    connection, renew = db.to_duckdb(), Snapshots.renew
    monkeypatch.setattr(Snapshots, "renew", lambda self: (commit(), renew(self)))
    [(a, b)] = connection.sql("select (select sum(n) from a), (select sum(n) from b)").fetchall()
    assert a == b > 2


def test_a_closed_duckdb_connection_lets_vacuum_pass(owls):
    owls.flush("owls")
    connection = owls.to_duckdb()
    owls.write("owls", [{"ring": 1}], mode="overwrite")
    assert owls.vacuum(0).files == []
    connection.close()
    gc.collect()
    assert owls.vacuum(0).files != []
