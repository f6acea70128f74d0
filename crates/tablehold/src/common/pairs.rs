//! Pairs of a name and a value, as the API takes them.

pub(crate) fn into_pairs<T>(
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<T>)>,
) -> Vec<(String, T)> {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}
