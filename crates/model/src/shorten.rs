//! Makes the longest items fit in a request.

use serde_json::Value;

/// With an item above this, a batch might not fit in a request. Only numbers that are written out
/// with a hundred zeros can make an item so long.
const ITEM_JSON_BYTES_MAX: usize = 8 << 20;

/// A stored item's JSON with exponents in its numbers, if it is too long to send as it is.
pub fn shortened(json: &[u8]) -> serde_json::Result<Option<String>> {
    if json.len() <= ITEM_JSON_BYTES_MAX {
        return Ok(None);
    }
    let mut item = serde_json::from_slice(json)?;
    shorten_numbers(&mut item, false);
    Ok(Some(item.to_string()))
}

/// An attribute that is named `N` is no trap, since its value is an object.
fn shorten_numbers(value: &mut Value, is_numeric: bool) {
    match value {
        Value::String(number) if is_numeric => *number = with_exponent(number),
        Value::Array(values) => values.iter_mut().for_each(|it| shorten_numbers(it, is_numeric)),
        Value::Object(members) => members
            .iter_mut()
            .for_each(|(name, it)| shorten_numbers(it, name == "N" || name == "NS")),
        _ => {}
    }
}

/// Rewrites a number that is in its normal form, which has no exponent.
fn with_exponent(number: &str) -> String {
    match number.split_once('.') {
        Some((zero @ ("0" | "-0"), fraction)) => {
            let sign = zero.trim_end_matches('0');
            format!("{sign}{}E-{}", fraction.trim_start_matches('0'), fraction.len())
        }
        None if number != "0" => {
            let digits = number.trim_end_matches('0');
            format!("{digits}E{}", number.len() - digits.len())
        }
        _ => number.to_owned(),
    }
}
