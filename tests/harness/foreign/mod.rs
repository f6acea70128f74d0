//! Arrow data as another library may hand it over: in any encoding, and valid or not.
//!
//! A write must either refuse the data or store it unchanged. It must not refuse valid data.

mod encode;
mod shape;

use std::sync::Arc;

use tablehold::arrow::array::cast::AsArray;
use tablehold::arrow::array::types::Int64Type;
use tablehold::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use tablehold::{Database, Error, SaveMode};
use tablehold_sim::Disk;

use self::shape::{Dice, Shape, Value};
use crate::{DB, Violation};

/// A column `v`, beside the row numbers `n`, and how to write it.
#[derive(Debug)]
pub struct ForeignInput {
    shape: Shape,
    values: Vec<Value>,
    batch: NoDebug,
    /// Whether a write may refuse the input, even if only for a part that no row refers to.
    is_doubtful: bool,
    is_inline: bool,
    is_partitioned: bool,
}

/// A batch that prints only its type, as printing an invalid array could read outside its buffers.
struct NoDebug(RecordBatch);

impl std::fmt::Debug for NoDebug {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.0["v"].data_type())
    }
}

impl ForeignInput {
    /// Decodes any bytes into an input.
    pub fn decode(bytes: &[u8]) -> ForeignInput {
        let mut dice = Dice::new(bytes);
        let (is_inline, shape) = (dice.one_in(2), dice.shape(3));
        let is_partitioned = matches!(shape, Shape::Text) && dice.one_in(2);
        let values: Vec<_> = (0..dice.below(6)).map(|_| dice.value(&shape)).collect();
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..values.len() as i64));
        let columns = [("n", numbers, false), ("v", dice.encode(&shape, &values), true)];
        let batch = RecordBatch::try_from_iter_with_nullable(columns).expect("the lengths agree");
        let (batch, is_doubtful) = (NoDebug(batch), dice.has_made_a_doubt);
        ForeignInput { shape, values, batch, is_doubtful, is_inline, is_partitioned }
    }

    /// Writes the input to a new database, and reads it back after a reopen, a flush and a
    /// compaction. Returns whether the write accepted it.
    pub fn check(&self) -> Result<bool, Violation> {
        self.run().map_err(|error| format!("{error}\nin {self:?}"))
    }

    fn run(&self) -> Result<bool, Box<dyn std::error::Error>> {
        let disk = Disk::new(0);
        let inline_bytes = if self.is_inline { 1 << 16 } else { 0 };
        let options = || Database::options().file_system(disk.process()).inline_bytes(inline_bytes);
        let reopen = || {
            disk.cut_power();
            options().open(DB)
        };
        let write = |db: &Database| {
            let write = db.write("t").mode(SaveMode::Append).threads(1);
            write.partition_by(self.is_partitioned.then_some("v")).save([&self.batch.0])
        };
        match write(&reopen()?) {
            Ok(_) => {}
            Err(Error::BadInput(_)) if self.is_doubtful => {
                return match reopen()?.snapshot()?.version().0 {
                    0 => Ok(false),
                    _ => Err("a write that was refused made a commit".into()),
                };
            }
            Err(error) => return Err(error.into()),
        }
        let db = reopen()?;
        self.compare(&db, 1, "a reopen")?;
        db.flush("t")?;
        self.compare(&db, 1, "a flush")?;
        write(&db)?;
        db.compact("t").threads(1).run()?;
        self.compare(&reopen()?, 2, "a compaction")?;
        match options().verify(DB)?.damaged.first() {
            Some(damage) => Err(format!("verify found that {damage}").into()),
            None => Ok(true),
        }
    }

    fn compare(
        &self,
        db: &Database,
        copies: usize,
        step: &str,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let mut found = Vec::new();
        for batch in db.scan("t").threads(1).run()? {
            let batch = batch?;
            batch["v"].to_data().validate_full()?;
            let numbers = batch["n"].as_primitive::<Int64Type>().values().iter();
            found.extend(numbers.map(|n| *n as usize).zip(self.shape.values_of(&batch["v"])));
        }
        found.sort_by_key(|(n, _)| *n);
        let expected = self.values.iter().cloned().enumerate().flat_map(|row| vec![row; copies]);
        match found.iter().cloned().eq(expected) {
            true => Ok(()),
            false => Err(format!("after {step} the rows are {found:?}").into()),
        }
    }
}
