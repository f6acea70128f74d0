//! What a maintenance thread has in place of the caller's functions.
//!
//! The functions that [`OpenOptions`](super::OpenOptions) takes run only on a thread that made a
//! call. So a maintenance thread leaves its warnings here, and looks here for a request to stop.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::warning::Warning;

thread_local! {
    static OWN: OnceCell<Arc<Mailbox>> = const { OnceCell::new() };
}

#[derive(Debug, Default)]
pub(crate) struct Mailbox {
    warnings: Mutex<Vec<Warning>>,
    is_cancelled: AtomicBool,
}

impl Mailbox {
    /// Makes this the mailbox of the current thread, until the thread ends.
    pub(crate) fn attach(self: Arc<Self>) {
        OWN.with(|own| drop(own.set(self)));
    }

    /// The current thread's mailbox, if it is a maintenance thread.
    pub(super) fn current() -> Option<Arc<Mailbox>> {
        OWN.try_with(|own| own.get().cloned()).ok().flatten()
    }

    /// Keeps a warning for a caller, unless it is of a wait that no caller shares.
    pub(super) fn leave(&self, warning: &Warning) {
        if !matches!(warning, Warning::Waiting { .. }) {
            self.warnings.lock().push(warning.clone());
        }
    }

    pub(crate) fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings.lock())
    }

    /// Interrupts all present and later maintenance.
    pub(crate) fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}
