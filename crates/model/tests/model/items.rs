//! Items come back as they went in.

use proptest::prelude::*;
use statordb_model::{Encoded, Extent, Item, ItemRef, Map, Timestamp, Unchecked, Version};

use crate::strategies::{attributes, seeded, text};

fn parse(json: &str) -> Map {
    let parsed: Unchecked<Map> = serde_json::from_str(json).expect("it is an item");
    parsed.check().expect("it is valid")
}

/// Data folders hold these bytes, so a change here needs a new format version.
#[test]
fn the_format_is_pinned() {
    let item = Item::new(&parse(r#"{"b": {"NS": ["2.0", "1"]}, "a": {"S": "x"}}"#));
    let item = item.with_version(Version { clock: Timestamp(0x0102), origin: 3 });
    let expected: [&[u8]; 7] = [
        &[1, 0],
        &7_u32.to_le_bytes(),
        &0x0102_u64.to_le_bytes(),
        &3_u32.to_le_bytes(),
        &2_u32.to_le_bytes(),
        &[1, 0, 0, 0, 15, 0, 0, 0],
        br#"{"a":{"S":"x"},"b":{"NS":["1","2"]}}"#,
    ];
    assert_eq!(item.bytes(), &expected.concat());
}

#[test]
fn numbers_weigh_what_dynamodb_bills() {
    for (bytes, numbers) in [
        (1, "0 -0"),
        (2, "1 12 15 0042 100 0.15 0.0000001 1E125 1E-100"),
        (3, "123 1234 1010 1.5 1.2 1.200 -42"),
        (4, "1.234 123456 100.5"),
        (5, "3.14159"),
        (20, "12345678901234567890123456789012345678"),
    ] {
        for number in numbers.split(' ') {
            assert_eq!(
                parse(&format!(r#"{{"n": {{"N": "{number}"}}}}"#)).size(),
                1 + bytes,
                "{number}"
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_item_round_trips_through_the_store_and_the_wire(attributes in attributes(), name in text()) {
        let attributes = Map::from_iter(attributes);
        let stored = Item::new(&attributes).bytes().to_vec();
        let item = ItemRef::parse(&stored).unwrap();
        prop_assert_eq!(&item.decode().unwrap(), &attributes);
        prop_assert_eq!(&parse(str::from_utf8(item.json()).unwrap()), &attributes);
        prop_assert_eq!(item.size(), attributes.size());
        for name in attributes.names().chain([name.as_str()]) {
            let found = item.get(name).map(|value| value.decode().unwrap());
            prop_assert_eq!(found.as_ref(), attributes.get(name));
            let extent = item.get(name).map(|value| value.extent().unwrap());
            prop_assert_eq!(extent, found.as_ref().map(Extent::of));
        }
    }

    #[test]
    fn replacing_attributes_gives_the_bytes_of_a_new_item(old in attributes(), after in attributes(), dropped in 0..3_usize) {
        let mut changes = std::collections::BTreeMap::from_iter(old.keys().take(dropped).map(|name| (name, None)));
        changes.extend(after.iter().map(|(name, value)| (name, Some(Encoded::from(value.clone())))));
        let kept = old.clone().into_iter().filter(|(name, _)| !changes.contains_key(name));
        let expected = Item::new(&kept.chain(after.clone()).collect());
        let changes = Vec::from_iter(changes.iter().map(|(name, new)| (name.as_str(), new.as_ref().map(Encoded::view))));
        let replaced = Item::new(&Map::from_iter(old.clone())).view().edited(&changes, expected.size());
        prop_assert_eq!(replaced.bytes(), expected.bytes());
    }
}
