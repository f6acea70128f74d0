//! Merging sorted streams of entries.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use tablehold_vfs::Error;

use crate::Entry;

/// Gives `take` the entries of all the `sources`, by hash. Each source is sorted by hash.
pub fn merge<E: From<Error>>(
    sources: impl IntoIterator<Item = impl Iterator<Item = Result<Entry, Error>>>,
    mut take: impl FnMut(Entry) -> Result<(), E>,
) -> Result<(), E> {
    let (mut sources, mut heads) = (Vec::from_iter(sources), BinaryHeap::new());
    for (index, source) in sources.iter_mut().enumerate() {
        if let Some(entry) = source.next() {
            heads.push(Reverse((entry?, index)));
        }
    }
    while let Some(mut least) = heads.peek_mut() {
        let Reverse((entry, index)) = *least;
        take(entry)?;
        match sources[index].next() {
            Some(next) => least.0.0 = next?,
            None => _ = PeekMut::pop(least),
        }
    }
    Ok(())
}
