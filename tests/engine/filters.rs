//! Filters on tables: what they prune, and that pruning never changes the rows.

use fastrand::Rng;
use tablehold::arrow::array::{
    BooleanArray, Float32Array, Float64Array, Int8Array, RecordBatch, StringArray,
};
use tablehold::arrow::array::{Decimal128Array, TimestampMicrosecondArray, UInt64Array};
use tablehold::{Pruning, SaveMode, Scan, col, parse_schema};

use crate::support::*;

fn pruning(scan: Scan) -> (usize, Pruning) {
    let mut batches = scan.run().unwrap();
    (batches.by_ref().map(|batch| batch.unwrap().num_rows()).sum(), batches.pruning())
}

#[test]
fn partitions_shards_and_statistics_each_rule_files_out() {
    let db = Scratch::of_files();
    for first in [0, 1000] {
        let numbers = || first..first + 1000;
        let rows = batch([
            ("n", ints(numbers())),
            ("odd", ints(numbers().map(|n| n % 2))),
            ("k", ints(numbers().map(|n| n % 50))),
        ]);
        db.write("t")
            .mode(SaveMode::Append)
            .partition_by(["odd"])
            .shard_by(["k"], 4)
            .save([rows])
            .unwrap();
    }
    let (rows, it) = pruning(
        db.scan("t").filter(col("odd").eq(1)).filter(col("k").eq(7).and(col("n").ge(1000))),
    );
    assert_eq!((rows, it.files), (20, 16));
    assert_eq!(
        (it.files_by_partition, it.files_by_shard, it.files_by_statistics, it.row_groups),
        (8, 6, 1, 1)
    );
}

#[test]
fn row_groups_are_skipped_and_a_limit_counts_matching_rows() {
    let db = Scratch::of_files();
    db.write("t").memory(16 << 20).save([numbers(0..2_000_000)]).unwrap();
    let (rows, it) = pruning(db.scan("t").filter(col("n").eq(1_234_567)));
    assert!(
        rows == 1 && it.row_groups > 4 && it.row_groups_by_statistics == it.row_groups - 1,
        "{it:?}"
    );
    let sparse = db.scan("t").filter((col("n") % 700_000).eq(0)).limit(2);
    assert_eq!((read_numbers(sparse.clone()), sparse.count().unwrap()), (vec![0, 700_000], 2));
}

#[test]
fn a_filter_reads_columns_that_the_scan_does_not_show() {
    let db = Scratch::of_files();
    db.write("t").save([batch([("n", ints(1..4)), ("wing", ints([30, 10, 20]))])]).unwrap();
    assert_eq!(read(db.scan("t").columns(["n"]).filter(col("WING").lt(25))), numbers(2..4));
    assert_fails(db.scan("t").filter(col("tail").is_null()).run(), &["no column \"tail\""]);
}

/// Each column's name, and constants to compare it with: its values, and others near them.
fn constants() -> [(&'static str, Vec<String>); 8] {
    let list = |text: &str| text.split('|').map(str::to_owned).collect();
    let long = |end: &str| format!("'{}{end}'", "é".repeat(40));
    [
        ("i", list("-128|0|0.5|1|127|300|-1e9")),
        ("u", list("-1|0|1|18446744073709551615|9223372036854775808")),
        ("m", list("-0.01|0|0.005|1.5|10000")),
        ("f", list("0|0.1|1|'NaN'")),
        ("x", list("'-inf'|-0e0|0|1.5|'inf'|'NaN'")),
        ("s", vec!["''".into(), "'a'".into(), long(""), long("a"), long("b"), long("c")]),
        (
            "t",
            list(
                "'1969-12-31 23:59:59.999999'|'1970-01-01'|date '1970-01-01'|'1970-01-01 00:00:00.000001'",
            ),
        ),
        ("b", list("true|false")),
    ]
}

fn odd_rows(random: &mut Rng, first: i64, rows: usize) -> RecordBatch {
    macro_rules! pick {
        ($array:ty, $values:expr) => {{
            let values = $values;
            <$array>::from_iter(
                (0..rows).map(|_| values.get(random.usize(..=values.len())).cloned()),
            )
        }};
    }
    let long = |end| "é".repeat(40) + end;
    batch([
        ("n", ints(first..first + rows as i64)),
        ("i", array(pick!(Int8Array, [-128, 0, 1, 127]))),
        ("u", array(pick!(UInt64Array, [0, 1, u64::MAX]))),
        ("m", array(pick!(Decimal128Array, [-1, 0, 150]).with_precision_and_scale(5, 2).unwrap())),
        ("f", array(pick!(Float32Array, [-0.0, 0.1, f32::NAN]))),
        ("x", array(pick!(Float64Array, [f64::NEG_INFINITY, -0.0, 0.0, 1.5, f64::NAN, -f64::NAN]))),
        ("s", array(pick!(StringArray, [String::new(), "a".into(), long("a"), long("b")]))),
        ("t", array(pick!(TimestampMicrosecondArray, [-1, 0, 1]))),
        ("b", array(pick!(BooleanArray, [true, false]))),
    ])
}

fn odd_filter(random: &mut Rng, depth: u8) -> String {
    let (column, values) = random.choice(constants()).unwrap();
    let [value, other] = [(); 2].map(|()| random.choice(&values).unwrap());
    let comparison = random.choice(["=", "=", "<>", "<", "<=", ">", ">="]).unwrap();
    match random.u8(..if depth == 0 { 6 } else { 11 }) {
        0..3 => format!("{column} {comparison} {value}"),
        3 => format!("{value} {comparison} {column}"),
        4 => format!("{column} is null"),
        5 => format!("{column} in ({value}, {other}{})", random.choice(["", ", null"]).unwrap()),
        6..8 => format!("not ({})", odd_filter(random, depth - 1)),
        8 => format!("({}) or ({})", odd_filter(random, depth - 1), odd_filter(random, depth - 1)),
        _ => format!("({}) and ({})", odd_filter(random, depth - 1), odd_filter(random, depth - 1)),
    }
}

#[test]
fn pruning_never_changes_the_rows() {
    let mut random = Rng::with_seed(seed());
    let mut pruned = [0; 3];
    for (partition, key) in
        [("x", &["i"][..]), ("s", &["x"]), ("t", &["s", "f"]), ("m", &["t"]), ("b", &["m"])]
    {
        let db = Scratch::of_files();
        for first in (0..40).step_by(10) {
            let write = db.write("t").mode(SaveMode::Append).partition_by([partition]);
            write
                .shard_by(key.iter().copied(), 2)
                .save([odd_rows(&mut random, first, 10)])
                .unwrap();
        }
        for _ in 0..200 {
            let sql = odd_filter(&mut random, 2);
            let scan = db.scan("t").filter(sql.parse().unwrap());
            let expected = read_numbers(scan.clone().prune(false));
            assert_eq!(read_numbers(scan.clone()), expected, "TABLEHOLD_SEED={}: {sql}", seed());
            let it = scan.run().unwrap().pruning();
            let counts = [it.files_by_partition, it.files_by_shard, it.files_by_statistics];
            pruned = std::array::from_fn(|kind| pruned[kind] + counts[kind]);
        }
    }
    assert!(pruned.iter().all(|files| *files > 50), "{pruned:?}");
}

#[test]
fn file_statistics_cover_the_first_32_columns() {
    let db = Scratch::of_files();
    let rows = RecordBatch::try_from_iter((1..=33).map(|n| (format!("c{n}"), ints([0]))));
    db.write("t").save([rows.unwrap()]).unwrap();
    let skipped = |name: &str| pruning(db.scan("t").filter(col(name).eq(1))).1.files_by_statistics;
    assert_eq!([skipped("c32"), skipped("c33")], [1, 0]);
}

#[test]
fn a_prefix_prunes_and_functions_read_fields_of_structs() {
    for db in Scratch::both() {
        let schema = || parse_schema("n int64, kind string, nest struct<tree string>").unwrap();
        for rows in ["1,barn,\"{\"\"tree\"\":\"\"Oak\"\"}\"\n2,bay,", "3,tawny,{}"] {
            let writer = db.write("t").schema(schema()).mode(SaveMode::Append);
            load_text(writer, &format!("n,kind,nest\n{rows}")).unwrap();
        }
        let matching = |sql: &str| db.scan("t").columns(["n"]).filter(sql.parse().unwrap());
        for (sql, rows) in [
            ("kind like 'ba%'", vec![1, 2]),
            ("lower(nest.tree) = 'oak'", vec![1]),
            ("nest.tree is null", vec![2, 3]),
            ("coalesce(nest.tree, kind) || cast(n as text) in ('Oak1', 'tawny3')", vec![1, 3]),
            ("case when length(kind) = 3 then true else n > 2 end", vec![2, 3]),
        ] {
            assert_eq!(sorted(read_numbers(matching(sql))), rows, "{sql}");
        }
        let (_, it) = pruning(matching("kind like 'ba%'"));
        assert_eq!(it.files_by_statistics, it.files / 2);
    }
}
