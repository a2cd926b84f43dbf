//! The units for an average number of bytes, in which a rounding error must not start another unit.

use statordb_model::capacity::{read_units, write_units};

pub fn units_to_read(bytes: f64, consistent: bool) -> f64 {
    read_units(bytes.round() as usize, consistent)
}

pub fn units_to_write(bytes: f64) -> f64 {
    write_units(bytes.round() as usize)
}
