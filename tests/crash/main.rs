//! What the real server keeps when it is killed, its files are harmed or its disk is full.
//!
//! `FRESHET_KILLS` says how often it is killed under load, and `FRESHET_SEED` picks the events, the
//! changes and the moments. The system's scheduling is not seeded, so no two runs are quite alike.

mod cluster;
mod disk;
mod fixture;
mod jobs;
mod kills;
mod ledger;
mod load;
#[path = "../support/mod.rs"]
mod support;
mod verdict;
