//! Choosing one of a few values by its name.

use std::fmt::Display;

/// A name is not that of any choice. The message lists them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("choose one of {}", .0.join(", "))]
pub struct ChoiceError(Vec<String>);

/// The one of `all` that prints as `name`, whatever its case, `-` and `_`. So `create-or-append`
/// is one of `PartitionMode::ALL`.
pub fn parse_choice<T: Copy + Display>(name: &str, all: &[T]) -> Result<T, ChoiceError> {
    let plain = |name: &str| name.trim().to_lowercase().replace(['-', '_'], "");
    let name = plain(name);
    all.iter().copied().find(|choice| plain(&choice.to_string()) == name).ok_or_else(|| {
        ChoiceError(all.iter().map(|it| it.to_string().to_lowercase().replace('_', "-")).collect())
    })
}

/// The one of `all` that prints as exactly `name`.
pub fn parse_exactly<T: Copy + Display>(name: &str, all: &[T]) -> Result<T, ChoiceError> {
    let found = all.iter().copied().find(|choice| choice.to_string() == name);
    found.ok_or_else(|| ChoiceError(all.iter().map(T::to_string).collect()))
}
