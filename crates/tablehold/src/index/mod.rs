//! The index: finding rows by primary key.
//!
//! An *index file* maps the hash of each key in some data files to the file and the position of its
//! row. It is derived data: no commit names it, and any process can build, merge or remove it. A
//! look-up checks every row that an index file points to, against the table's deletes and against
//! the key itself. Inline rows have a map of their own, in the catalog.
//!
//! | Module | Job |
//! |---|---|
//! | `lookup`, `hit` | From keys to the live rows that have them, and to their values |
//! | `pages` | Reading single rows of a data file, through the cache |
//! | `cover` | Choosing the index files that serve a version of a table |
//! | `folder` | The names and labels of index files |
//! | `build`, `unique` | Writing an index file, and finding a repeated key on the way |
//! | `upkeep`, `audit` | Merging and removing index files, and checking them against the rows |

mod audit;
mod build;
mod cover;
mod folder;
mod hit;
mod lookup;
mod pages;
mod unique;
mod upkeep;

pub(crate) use audit::{audit_index, repair_index};
pub(crate) use build::{index_files, index_table};
pub(crate) use hit::{Hit, Location};
pub(crate) use lookup::{KeyedRows, Lookup};
pub(crate) use pages::{Pages, StoredFile};
pub(crate) use unique::check_unique;
pub(crate) use upkeep::{remove_unused_indexes, tidy_index};
