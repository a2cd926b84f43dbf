//! Table names that tests generate, such as `orders-3f9a1c7e`.

const SEPARATORS: [char; 3] = ['-', '_', '.'];

/// The name with a star for whatever looks generated: `orders-*`.
pub fn family(name: &str) -> String {
    let mut family = String::new();
    let mut after_star = false;
    let mut rest = name;
    while !rest.is_empty() {
        let start = rest.len() - rest.trim_start_matches(SEPARATORS).len();
        let end = rest[start..].find(SEPARATORS).map_or(rest.len(), |length| start + length);
        let (separator, word) = (&rest[..start], &rest[start..end]);
        rest = &rest[end..];
        // The middle of a UUID is too short to tell by itself.
        let is_hex = word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        match fixed_start(word) {
            fixed if after_star && (is_hex || fixed == Some("")) => {}
            fixed => {
                family.extend([separator, fixed.unwrap_or(word), fixed.map_or("", |_| "*")]);
                after_star = fixed.is_some();
            }
        }
    }
    family
}

/// What comes before the generated part of a word, if it has one.
fn fixed_start(word: &str) -> Option<&str> {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    if is_hex && word.len() >= 6 + 2 * usize::from(digits == 0) {
        Some("")
    } else if word.len() - stem.len() >= 6 && word.len() - stem.len() == digits {
        Some(stem)
    } else {
        (word.len() >= 6 && stem.contains(|c: char| c.is_ascii_digit()) && digits > 1).then_some("")
    }
}

/// Whether `name` fits a pattern in which a star stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    wildmatch::WildMatch::new(pattern).matches(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_parts_become_stars() {
        for (name, expected) in [
            ("orders-3f9a1c7e", "orders-*"),
            ("orders_0b1e2c3d-abcd-4e5f-9012-3456789abcde_v2", "orders_*_v2"),
            ("Orders1767526624123", "Orders*"),
            ("test.1767526624.k3j9x2ab", "test.*"),
            ("orders-v2", "orders-v2"),
            ("sales-2026", "sales-2026"),
            ("s3objects-facade", "s3objects-facade"),
        ] {
            assert_eq!(family(name), expected);
            assert!(matches(expected, name), "{name}");
        }
        assert!(!matches("orders", "orders-1") && !matches("a*ab", "ab"));
    }
}
