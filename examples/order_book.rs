//! A shop's order book, which several processes use at once.
//!
//! Four tills each try to place the same 60 orders, as if every request were sent four times. The
//! primary key lets each order in once, and a transaction keeps the stock in step with the orders.

use std::error::Error;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};
use tablehold::{Database, Expr};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const GOODS: [&str; 3] = ["nest box", "perch", "torch"];
const FIRST_STOCK: i64 = 30;
const ORDERS: i64 = 60;
const TILLS: usize = 4;

#[derive(Serialize, Deserialize)]
struct Item {
    name: String,
    left: i64,
}

#[derive(Serialize, Deserialize)]
struct Order {
    id: i64,
    item: String,
    count: i64,
}

enum Outcome {
    Placed,
    Repeated,
    SoldOut,
}

fn place(db: &Database, order: &Order) -> Result<Outcome> {
    db.transact(|tx| {
        let item: Item = tx.get("stock", &order.item)?.ok_or("the shop has no such item")?;
        if item.left < order.count {
            return Ok(Outcome::SoldOut);
        }
        match tx.insert("orders", [order]) {
            Err(tablehold::Error::DuplicateKey { .. }) => return Ok(Outcome::Repeated),
            inserted => inserted?,
        };
        tx.upsert("stock", [Item { left: item.left - order.count, ..item }])?;
        Ok(Outcome::Placed)
    })
}

fn run_till(path: &Path) -> Result {
    let (db, mut placed) = (Database::open(path)?, 0);
    for id in 0..ORDERS {
        let order = Order {
            id,
            item: GOODS[id as usize % GOODS.len()].to_owned(),
            count: 1 + id % 2 + id % 3 / 2,
        };
        if let Outcome::Placed = place(&db, &order)? {
            placed += 1;
        }
    }
    println!("A till placed {placed} orders.");
    Ok(())
}

fn open_shop(path: &Path) -> Result<Database> {
    let db = Database::open(path)?;
    db.create("stock").schema_of::<Item>().primary_key(["name"]).run()?;
    db.create("orders").schema_of::<Order>().primary_key(["id"]).run()?;
    db.insert("stock", GOODS.map(|name| Item { name: name.to_owned(), left: FIRST_STOCK }))?;
    Ok(db)
}

/// Checks that what was sold and what is left add up, in one snapshot.
fn take_stock(db: &Database) -> Result {
    let (shop, of_item): (_, Expr) = (db.snapshot()?, "item = :name".parse()?);
    for item in shop.scan("stock").structs::<Item>()? {
        let (Item { name, left }, mut sold) = (item?, 0);
        for order in
            shop.scan("orders").filter(of_item.clone().param("name", &name)).structs::<Order>()?
        {
            sold += order?.count;
        }
        println!("{name}: {sold} sold, {left} left.");
        if left < 0 || sold + left != FIRST_STOCK {
            return Err("the books do not balance".into());
        }
    }
    Ok(())
}

fn main() -> Result {
    if let Some(path) = std::env::args_os().nth(1) {
        return run_till(path.as_ref());
    }
    let folder = tempfile::tempdir()?;
    let (db, program) = (open_shop(folder.path())?, std::env::current_exe()?);
    let tills = (0..TILLS).map(|_| Command::new(&program).arg(folder.path()).spawn());
    for mut till in tills.collect::<std::io::Result<Vec<_>>>()? {
        if !till.wait()?.success() {
            return Err("a till failed".into());
        }
    }
    take_stock(&db)
}
