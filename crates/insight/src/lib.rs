//! What a DynamoDB design costs, and how to make it cost less. No I/O.

pub mod advice;
mod arithmetic;
mod average;
pub mod cost;
pub mod literal;
pub mod meter;
pub mod plan;
pub mod prices;
pub mod quantity;
mod requests;
mod scale;
mod source;
mod template;
pub mod text;
pub mod usage;

pub use scale::{Scale, TableSize};
pub use source::{FILE_BYTES_MAX, Mistake};
pub use template::{KeyTemplate, Part};
