//! Crashes and failures of the simulated disk.

mod cases;
mod scripts;
mod sweeps;
