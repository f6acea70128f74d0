//! One job of `benches/by_key.py`, from Rust. It prints a checksum of the rows, and then the
//! seconds that one operation took.
//!
//! Usage: `keys tablehold|sqlite get|upsert|merge STORE INPUTS`. `INPUTS` is a database with the
//! tables `probes` and `changes`.

use std::time::Instant;

use rusqlite::types::FromSql;
use rusqlite::{Connection, ToSql, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tablehold::arrow::array::RecordBatch;
use tablehold::{Database, MergeOptions, Scalar};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = (), E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

const UPSERTS: usize = 20_000;
const MERGE_ROWS: usize = 10_000;

trait Key: Clone + Into<Scalar> + Serialize + DeserializeOwned + ToSql + FromSql {}

impl Key for i64 {}
impl Key for String {}

#[derive(Serialize, Deserialize)]
struct Order<K> {
    id: K,
    customer: i64,
    status: String,
    price: f64,
    day: String,
    priority: String,
    clerk: String,
    shipping: i32,
    comment: String,
}

trait Store<K> {
    fn get(&self, key: &K) -> Result<Order<K>>;
    fn upsert(&self, order: &Order<K>) -> Result;
    /// Gets the same rows in two forms, and takes the one that suits it.
    fn merge(&self, orders: &[Order<K>], batch: &RecordBatch) -> Result;
    fn checksum(&self) -> Result<i64>;
}

impl<K: Key> Store<K> for Database {
    fn get(&self, key: &K) -> Result<Order<K>> {
        Ok(self.get("t", key.clone())?.ok_or("a row is missing")?)
    }

    fn upsert(&self, order: &Order<K>) -> Result {
        Ok(self.upsert("t", [order]).map(drop)?)
    }

    fn merge(&self, _: &[Order<K>], batch: &RecordBatch) -> Result {
        Ok(self.merge("t", MergeOptions::new()).save([batch]).map(drop)?)
    }

    fn checksum(&self) -> Result<i64> {
        self.scan("t").columns(["customer"]).structs::<(i64,)>()?.map(|row| Ok(row?.0)).sum()
    }
}

impl<K: Key> Store<K> for Connection {
    fn get(&self, key: &K) -> Result<Order<K>> {
        Ok(self.prepare_cached("SELECT * FROM t WHERE id = ?")?.query_row([key], |row| {
            Ok(Order {
                id: row.get(0)?,
                customer: row.get(1)?,
                status: row.get(2)?,
                price: row.get(3)?,
                day: row.get(4)?,
                priority: row.get(5)?,
                clerk: row.get(6)?,
                shipping: row.get(7)?,
                comment: row.get(8)?,
            })
        })?)
    }

    fn upsert(&self, it: &Order<K>) -> Result {
        let sql = "INSERT OR REPLACE INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let Order { id, customer, status, price, day, priority, clerk, shipping, comment } = it;
        let values = params![id, customer, status, price, day, priority, clerk, shipping, comment];
        Ok(self.prepare_cached(sql)?.execute(values).map(drop)?)
    }

    fn merge(&self, orders: &[Order<K>], _: &RecordBatch) -> Result {
        let transaction = self.unchecked_transaction()?;
        orders.iter().try_for_each(|order| self.upsert(order))?;
        Ok(transaction.commit()?)
    }

    fn checksum(&self) -> Result<i64> {
        Ok(self.query_row("SELECT sum(customer) FROM t", [], |row| row.get(0))?)
    }
}

fn main() -> Result {
    let [engine, job, store, inputs] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: keys tablehold|sqlite get|upsert|merge STORE INPUTS".into());
    };
    let inputs = Database::options().read_only(true).cache_bytes(16 << 20).open(inputs)?;
    let (checksum, seconds) =
        match inputs.snapshot()?.table("probes")?.schema().field(0).data_type().is_integer() {
            true => run::<i64>(&*open(engine, store)?, job, &inputs)?,
            false => run::<String>(&*open(engine, store)?, job, &inputs)?,
        };
    println!("{checksum} {seconds}");
    Ok(())
}

fn open<K: Key>(engine: &str, path: &str) -> Result<Box<dyn Store<K>>> {
    if engine == "tablehold" {
        return Ok(Box::new(Database::open(path)?));
    }
    let connection = Connection::open(path)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -393216")?;
    Ok(Box::new(connection))
}

fn run<K: Key>(store: &dyn Store<K>, job: &str, inputs: &Database) -> Result<(i64, f64)> {
    if job == "get" {
        let keys = inputs.scan("probes").structs::<(K,)>()?.collect::<Result<Vec<_>, _>>()?;
        let read = |keys: &[(K,)]| -> Result<i64> {
            keys.iter().map(|(key,)| Ok(store.get(key)?.customer)).sum()
        };
        let (warming, timed) = keys.split_at(keys.len() / 4 * 3);
        read(warming)?;
        let start = Instant::now();
        let checksum = read(timed)?;
        return Ok((checksum, start.elapsed().as_secs_f64() / timed.len() as f64));
    }

    let orders: Vec<Order<K>> = inputs.scan("changes").structs()?.collect::<Result<_, _>>()?;
    let batch =
        |rows: &[Order<K>]| inputs.get_batch("changes", rows.iter().map(|it| it.id.clone()));
    let batches = orders.chunks(MERGE_ROWS).map(batch).collect::<Result<Vec<_>, _>>()?;
    let start = Instant::now();
    let count = if job == "upsert" {
        orders[..UPSERTS].iter().try_for_each(|order| store.upsert(order))?;
        UPSERTS
    } else {
        orders
            .chunks(MERGE_ROWS)
            .zip(&batches)
            .try_for_each(|(rows, batch)| store.merge(rows, batch))?;
        batches.len()
    };
    let seconds = start.elapsed().as_secs_f64() / count as f64;
    Ok((store.checksum()?, seconds))
}
