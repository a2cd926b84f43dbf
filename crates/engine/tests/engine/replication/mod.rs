//! Global tables, with the regions in one process.

mod convergence;
mod items;
mod lapses;
mod members;
mod peers;
mod settings;
pub mod world;
