//! A partition's metadata.

use std::collections::BTreeMap;
use std::sync::Arc;

/// The user's own keys and values for one partition.
pub type Metadata = Arc<BTreeMap<String, String>>;

/// Merges `more` into `metadata`. If both have a key, the value in `more` wins.
pub(crate) fn merge(metadata: &mut Metadata, more: &Metadata) {
    if metadata.is_empty() {
        metadata.clone_from(more);
    } else {
        Arc::make_mut(metadata)
            .extend(more.iter().map(|(key, value)| (key.clone(), value.clone())));
    }
}
