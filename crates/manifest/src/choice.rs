//! Choosing one of a few values by its name.

use std::fmt::Display;

/// The error for a name that matches no choice. The message lists the choices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("choose one of {}", .0.join(", "))]
pub struct ChoiceError(Vec<String>);

/// Finds the value in `all` that prints as `name`, ignoring case, `-` and `_`. For example,
/// `create-or-append` matches `PartitionMode::CreateOrAppend`.
pub fn parse_choice<T: Copy + Display>(name: &str, all: &[T]) -> Result<T, ChoiceError> {
    let plain = |name: &str| name.trim().to_lowercase().replace(['-', '_'], "");
    let name = plain(name);
    all.iter().copied().find(|choice| plain(&choice.to_string()) == name).ok_or_else(|| {
        ChoiceError(all.iter().map(|it| it.to_string().to_lowercase().replace('_', "-")).collect())
    })
}

/// Finds the value in `all` that prints as exactly `name`.
pub fn parse_exactly<T: Copy + Display>(name: &str, all: &[T]) -> Result<T, ChoiceError> {
    let found = all.iter().copied().find(|choice| choice.to_string() == name);
    found.ok_or_else(|| ChoiceError(all.iter().map(T::to_string).collect()))
}
