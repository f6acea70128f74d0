//! Save modes and partition modes.

use std::fmt;
use std::str::FromStr;

use crate::{ChoiceError, parse_exactly};

/// What a write does if its table exists. Every mode creates the table if it is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SaveMode {
    /// Fail, without reading the input.
    #[default]
    Error,
    /// Succeed, without reading the input or making a version.
    Ignore,
    /// Add the rows. Columns match by name.
    Append,
    /// Replace the rows, the columns and the layout in one step.
    Overwrite,
}

impl SaveMode {
    /// Every mode, in order.
    pub const ALL: &[SaveMode] =
        &[SaveMode::Error, SaveMode::Ignore, SaveMode::Append, SaveMode::Overwrite];
}

impl fmt::Display for SaveMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            SaveMode::Error => "ERROR",
            SaveMode::Ignore => "IGNORE",
            SaveMode::Append => "APPEND",
            SaveMode::Overwrite => "OVERWRITE",
        })
    }
}

impl FromStr for SaveMode {
    type Err = ChoiceError;

    /// Takes exactly the names that `Display` prints.
    fn from_str(name: &str) -> Result<SaveMode, ChoiceError> {
        parse_exactly(name, SaveMode::ALL)
    }
}

/// What a write does to a partition that exists. Every mode creates missing partitions, and leaves
/// alone the partitions that the input does not touch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PartitionMode {
    /// Fail the whole write.
    Create,
    /// Add the rows, and merge the metadata.
    #[default]
    CreateOrAppend,
    /// Replace the partition's rows and metadata.
    CreateOrOverwrite,
}

impl PartitionMode {
    /// Every mode, in order.
    pub const ALL: &[PartitionMode] =
        &[PartitionMode::Create, PartitionMode::CreateOrAppend, PartitionMode::CreateOrOverwrite];
}

impl fmt::Display for PartitionMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            PartitionMode::Create => "CREATE",
            PartitionMode::CreateOrAppend => "CREATE_OR_APPEND",
            PartitionMode::CreateOrOverwrite => "CREATE_OR_OVERWRITE",
        })
    }
}

impl FromStr for PartitionMode {
    type Err = ChoiceError;

    /// Takes exactly the names that `Display` prints.
    fn from_str(name: &str) -> Result<PartitionMode, ChoiceError> {
        parse_exactly(name, PartitionMode::ALL)
    }
}
