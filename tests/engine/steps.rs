//! Steps that make versions of the table `t`, and let them go.

use std::time::Duration;

use tablehold::{Database, SaveMode, Version};

use crate::support::numbers;

pub(crate) const DAY: Duration = Duration::from_secs(24 * 3600);

pub(crate) fn append(db: &Database, n: i64) -> Version {
    db.write("t").mode(SaveMode::Append).save([numbers(n..n + 1)]).unwrap().version
}

pub(crate) fn overwrite(db: &Database, n: i64) -> Version {
    db.write("t").mode(SaveMode::Overwrite).save([numbers(n..n + 1)]).unwrap().version
}

/// Keeps no more than it must, and returns the oldest version that is left.
pub(crate) fn vacuum(db: &Database) -> Version {
    db.vacuum().retain(Duration::ZERO).run().unwrap().oldest_version
}
