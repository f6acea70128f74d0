//! `tablehold._native`: what the Python package calls. That gives it names, types and docstrings,
//! and `_native.pyi` describes this module to it.
//!
//! | Module | Job |
//! |---|---|
//! | `call`, `errors` | Running the engine without the GIL, Ctrl-C, and exceptions |
//! | `session`, `copy`, `read`, `upkeep`, `job` | The engine's calls |
//! | `options` | Keywords to builders |
//! | `source`, `values` | Python's data to Arrow and bytes, and back |

mod call;
mod copy;
mod errors;
mod job;
mod options;
mod read;
mod session;
mod source;
mod upkeep;
mod values;

/// The system's allocator gives large buffers back at once, and a load then faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::copy::CopyStream;
    #[pymodule_export]
    use crate::job::{Job, remote_scan, stage};
    #[pymodule_export]
    use crate::options::parse_schema;
    #[pymodule_export]
    use crate::read::{Batches, Scan, Snapshot, Table};
    #[pymodule_export]
    use crate::session::Session;
    #[pymodule_export]
    use crate::upkeep::{
        backup, compact, flush, history, publish, restore, salvage, vacuum, verify,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
