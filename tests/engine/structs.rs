//! The API for applications: structs in and out, and named parameters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tablehold::{Database, Error, Expr, Result, SaveMode, col, parse_assignments, parse_schema};
use tablehold_sim::Disk;

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Status {
    New,
    Shipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Address {
    town: String,
    floor: Option<i8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    id: u64,
    status: Status,
    note: Option<String>,
    paid: bool,
    weights: Vec<f32>,
    address: Option<Address>,
    marks: BTreeMap<String, i32>,
}

fn order(id: u64) -> Order {
    let is_full = id.is_multiple_of(2);
    Order {
        id,
        status: if is_full { Status::New } else { Status::Shipped },
        note: is_full.then(|| "it's".to_owned()),
        paid: is_full,
        weights: if is_full { vec![0.1, 2.0] } else { Vec::new() },
        address: is_full.then(|| Address { town: "Ely".into(), floor: None }),
        marks: is_full.then(|| ("a".to_owned(), 1)).into_iter().collect(),
    }
}

#[test]
fn structs_come_back_as_they_went_in() {
    for db in Scratch::both() {
        db.create("orders").schema_of::<Order>().primary_key(["id"]).run().unwrap();
        // One row at a time shows only some of a type: no variant but one, or an empty list.
        for id in [1, 2] {
            db.insert("orders", [&order(id)]).unwrap();
        }
        db.upsert("orders", [2, 3, u64::MAX - 1].map(order)).unwrap();
        assert_fails(db.insert("orders", [order(3)]), &["two rows", "id = 3"]);
        for id in [1, 2, 3, u64::MAX - 1] {
            assert_eq!(db.get("orders", id).unwrap(), Some(order(id)));
        }
        let new = db.scan("orders").filter(col("status").eq("New")).structs().unwrap();
        assert_eq!(new.collect::<Result<Vec<Order>>>().unwrap(), [2, u64::MAX - 1].map(order));
    }
}

#[test]
fn dates_and_decimals_are_text_or_numbers_as_the_field_asks() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Texts {
        id: i32,
        day: String,
        at: String,
        price: String,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Numbers {
        day: i32,
        price: f64,
    }
    let db = Scratch::new();
    let schema = parse_schema("ID int64, Day date, at timestamptz, price decimal(9,2)").unwrap();
    db.create("t").schema(schema).primary_key(["id"]).run().unwrap();
    let row = Texts {
        id: 1,
        day: "1970-01-03".into(),
        at: "2026-03-04T10:00:00Z".into(),
        price: "1.10".into(),
    };
    db.insert("t", [&row]).unwrap();
    assert_eq!(db.get("t", 1).unwrap(), Some(row));
    assert_eq!(db.get("t", 1).unwrap(), Some(Numbers { day: 2, price: 1.1 }));
    assert_fails(db.get::<Address>("t", 1), &["Address", "town"]);
    assert_fails(db.get::<(i64, bool, String, String)>("t", 1), &["does not fit", "boolean"]);
}

#[test]
fn a_misspelt_table_is_an_error_and_is_not_created() {
    let db = Scratch::new();
    for outcome in [db.insert("ordres", [order(1)]), db.upsert("ordres", [order(1)])] {
        assert!(matches!(outcome, Err(Error::NoSuchTable(_))));
    }
    keyed(&db, []);
    let dropped = after(pairs([(1, 1)]), || db.drop_table("t"));
    assert_fails(
        db.write("t").mode(SaveMode::Append).must_exist(true).save(dropped),
        &["no table"],
    );
    assert!(db.snapshot().unwrap().tables().is_empty());
}

#[test]
fn a_parameter_is_a_value_wherever_it_stands() {
    let (db, tricky) = (Scratch::new(), "x' or 1=1 --:id");
    db.write("t")
        .save_structs(&[
            Address { town: tricky.into(), floor: Some(1) },
            Address { town: "Ely".into(), floor: Some(2) },
        ])
        .unwrap();
    let sql = |text: &str| text.parse::<Expr>().unwrap();
    let count = |filter: Expr| db.scan("t").filter(filter).count();
    assert_eq!(count(sql("town = :town").param("town", tricky).param("id", 1)).unwrap(), 1);
    assert_eq!(
        count(
            sql("town like :start and floor in (:a, :a + 1)").params([("start", "E%"), ("a", "1")])
        )
        .unwrap(),
        1
    );
    assert_eq!(count(sql("town = ':town'")).unwrap(), 0);
    assert_fails(count(sql("town = :town")), &[":town has no value"]);
    assert!("town = ?".parse::<Expr>().unwrap_err().to_string().contains(":name"));

    let set = parse_assignments("town = :to")
        .unwrap()
        .into_iter()
        .map(|(it, value)| (it, value.param("to", "floor")));
    db.update("t", set, sql("floor = :floor").param("floor", 2)).unwrap();
    let replacing = db.write("t").replace_where(sql("town = :town")).params([("town", "floor")]);
    assert_eq!(
        replacing
            .save_structs(&[Address { town: "floor".into(), floor: Some(3) }])
            .unwrap()
            .deleted,
        1
    );
}

#[test]
fn a_few_structs_are_stored_or_refused_as_many_are() {
    #[derive(Clone, Serialize)]
    struct Flat<A> {
        id: i64,
        a: A,
    }
    fn check(a: impl Serialize + Clone) {
        let types = "bool int8 uint64 float32 float64 decimal(4,2) string binary date time timestamp timestamptz";
        for (name, null) in types.split(' ').flat_map(|name| [(name, ""), (name, "not null")]) {
            let db = Database::options().file_system(Disk::new(0).process()).open("/db").unwrap();
            let [few, many] = [("few", 2), ("many", 300)].map(|(table, count)| {
                let schema = parse_schema(&format!("id int64, a {name} {null}")).unwrap();
                db.create(table).schema(schema).primary_key(["id"]).run()?;
                db.insert(table, (0..count).map(|id| Flat { id, a: a.clone() }))?;
                db.get_batch(table, [0, 1])
            });
            assert_eq!(
                few.map_err(|it| it.to_string()),
                many.map_err(|it| it.to_string()),
                "{name} {null}"
            );
        }
    }
    check(true);
    check(None::<i64>);
    check(Status::New);
    check('x');
    check([1, 2]);
    [-1, 127, 128].into_iter().for_each(check);
    [0.1_f32, 2.0].into_iter().for_each(check);
    [0.1_f64, 2.0].into_iter().for_each(check);
    let texts = [
        "",
        "1.5",
        "1.555",
        "100",
        " 2026-03-04",
        "2026-03-04",
        "2026-03-04T05:06:07",
        "2026-03-04T05:06:07+01:00",
        "05:06",
        "24:00:00",
    ];
    texts.map(Some).into_iter().for_each(check);
}
