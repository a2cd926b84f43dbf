//! Global tables, with the regions in one process.

mod convergence;
mod items;
mod members;
mod peers;
mod settings;
pub mod world;
