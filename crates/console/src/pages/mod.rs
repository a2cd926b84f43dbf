//! The pages, a file each. One that has a form also takes its POST.

pub mod advice;
pub mod browse;
pub mod cost;
mod definition;
mod editor;
pub mod item;
mod item_cost;
mod item_writes;
pub mod login;
pub mod new_table;
pub mod partiql;
mod production;
pub mod query;
mod replicas;
pub mod settings;
pub mod stream;
pub mod tables;
