//! The items: invoices, fifty to a customer.
//!
//! Items are numbered. The number decides the key and the address, so any answer can be checked
//! without remembering what was written. The price and the note are drawn anew for every write,
//! so that a server cannot skip one as changing nothing.

use std::fmt::Write;

use fastrand::Rng;
use serde::Serialize;
use serde_json::Value;

pub const PER_PARTITION: u64 = 50;
/// The lines of a large item, which make it about 100 KB.
pub const LINES: usize = 1000;
pub const LINE_BYTES: usize = 80;
/// About what an invoice takes without its note.
const FIXED_BYTES: usize = 100;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Table {
    Plain,
    /// Has a global index, by office.
    Indexed,
    /// Has a stream of old and new images.
    Streamed,
    /// Holds one partition of large items.
    Large,
}

impl Table {
    pub const ALL: [Self; 4] = [Self::Plain, Self::Indexed, Self::Streamed, Self::Large];

    pub fn name(self) -> &'static str {
        ["plain", "indexed", "streamed", "large"][self as usize]
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Data {
    pub items: u64,
    pub item_bytes: usize,
    pub seed: u64,
}

impl Data {
    pub fn count(&self, table: Table) -> u64 {
        if table == Table::Large { PER_PARTITION } else { self.items }
    }

    /// Random numbers that depend only on the seed and on what they are for.
    pub fn rng(&self, purpose: &str) -> Rng {
        let mix = |state, byte| Rng::with_seed(state ^ u64::from(byte)).u64(..);
        Rng::with_seed(purpose.bytes().fold(self.seed, mix))
    }

    /// An office has as many invoices as a customer, each from another customer.
    pub fn office(&self, number: u64) -> u64 {
        number % (self.items / PER_PARTITION)
    }

    pub fn item(&self, table: Table, number: u64, rng: &mut Rng) -> String {
        let key = key_members(number);
        if table == Table::Large {
            let line = |id| {
                let text = text(LINE_BYTES, rng);
                format!(r#"{{"M":{{"id":{{"N":"{id}"}},"text":{{"S":"{text}"}}}}}}"#)
            };
            let lines = Vec::from_iter((0..LINES).map(line)).join(",");
            return format!(r#"{{{key},"lines":{{"L":[{lines}]}}}}"#);
        }
        format!(
            concat!(
                r#"{{{},"gpk":{{"S":"office#{}"}},"price":{{"N":"{}.{}"}},"paid":{{"BOOL":{}}},"#,
                r#""tags":{{"SS":["web","t{}"]}},"address":{{"M":{{"street":{{"S":"{} Mill Lane"}},"#,
                r#""postal":{{"S":"{:05}"}}}}}},"note":{{"S":"{}"}}}}"#
            ),
            key,
            self.office(number),
            rng.u32(..1000),
            rng.u32(1..10),
            number.is_multiple_of(3),
            number % 7,
            number,
            number % 100_000,
            text(self.item_bytes - FIXED_BYTES, rng),
        )
    }

    /// The number of an invoice, if it is whole and its parts belong together.
    pub fn recognise(&self, item: &Value) -> Option<u64> {
        let number = street_number(item)?;
        let is_whole = key_number(item)? == number
            && item["gpk"]["S"] == format!("office#{}", self.office(number))
            && item["note"]["S"].as_str()?.len() == self.item_bytes - FIXED_BYTES
            && price(item).is_some();
        is_whole.then_some(number)
    }
}

pub fn key_members(number: u64) -> String {
    let (partition, sort) = key_values(number);
    format!(r#""pk":{partition},"sk":{sort}"#)
}

pub fn key_values(number: u64) -> (String, String) {
    let (customer, invoice) = (number / PER_PARTITION, number % PER_PARTITION);
    (format!(r#"{{"S":"user#{customer}"}}"#), format!(r#"{{"S":"invoice#{invoice:04}"}}"#))
}

pub fn key_number(item: &Value) -> Option<u64> {
    let part = |name: &str| item[name]["S"].as_str()?.split_once('#')?.1.parse::<u64>().ok();
    part("pk")?.checked_mul(PER_PARTITION)?.checked_add(part("sk")?)
}

pub fn street_number(item: &Value) -> Option<u64> {
    item["address"]["M"]["street"]["S"].as_str()?.strip_suffix(" Mill Lane")?.parse().ok()
}

pub fn price(item: &Value) -> Option<f64> {
    item["price"]["N"].as_str()?.parse().ok()
}

/// Random hexadecimal digits.
pub fn text(bytes: usize, rng: &mut Rng) -> String {
    let mut text = String::with_capacity(bytes.next_multiple_of(16));
    while text.len() < bytes {
        write!(text, "{:016x}", rng.u64(..)).expect("a string takes any write");
    }
    text.truncate(bytes);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATA: Data = Data { items: 10_000_000, item_bytes: 333, seed: 1 };

    #[test]
    fn the_seed_decides_an_item_and_each_write_changes_it() {
        let twice = |data: Data| {
            let mut rng = data.rng("put");
            [7, 7].map(|number| data.item(Table::Plain, number, &mut rng))
        };
        assert_eq!(twice(DATA), twice(DATA));
        assert_ne!(twice(DATA), twice(Data { seed: 2, ..DATA }));
        assert_ne!(twice(DATA)[0], twice(DATA)[1]);
    }

    #[test]
    fn an_invoice_is_recognised_only_when_whole() {
        let item = DATA.item(Table::Plain, 9_999_987, &mut DATA.rng(""));
        let item: Value = serde_json::from_str(&item).unwrap();
        assert_eq!(DATA.recognise(&item), Some(9_999_987));
        for name in ["pk", "sk", "gpk", "price", "address", "note"] {
            let mut changed = item.clone();
            changed[name] = serde_json::json!({"S": "other#1"});
            assert_eq!(DATA.recognise(&changed), None, "{name}");
        }
    }
}
