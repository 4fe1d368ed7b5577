//! The log on a simulated disk, which can lose power, fail calls and damage files.

mod costs;
mod crashes;
mod damage;
mod failures;
mod fixture;
mod model;
mod rig;
mod salvage;
mod simulated_disk;
mod space;
mod torn_tails;
mod views;
mod workload;
