//! The library, seen as a user sees it: on the real disk, and crashing on a simulated one.

#![allow(clippy::unwrap_used)]

mod age;
mod anomalies;
mod background;
mod clocks;
mod columns;
mod commit_loop;
mod compaction;
mod copying;
mod crashes;
mod damage;
mod drift;
mod exports;
mod filters;
mod fixture;
mod folder;
mod following;
mod foreign;
mod forks;
mod format_1;
mod format_features;
mod formats;
mod generated;
mod growth;
mod histories;
mod inline;
mod inputs;
mod interrupts;
mod key_index;
mod key_races;
mod keys;
mod layout;
mod lineage;
mod loading;
mod losses;
mod merging;
mod modes;
mod options;
mod partitions;
mod past;
mod processes;
mod progress;
mod remote;
mod renames;
mod replicas;
mod rows;
mod salvage;
mod scans;
mod sorted;
mod status;
mod steps;
mod structs;
mod support;
mod times_and_uuids;
mod transactions;
mod types;
mod upgrade;
mod users;
mod vacuum;

/// The crash sweeps spend a sixth of their time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
