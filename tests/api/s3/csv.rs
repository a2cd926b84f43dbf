//! CSV as spreadsheets save it loads as the clean file does, or is refused with the cause.

use serde_json::{Value, json};

use super::{Rig, sorted_items};

/// The failure's message, which is empty if there was none, and the items.
fn imported(content: &[u8]) -> (String, Vec<Value>) {
    let rig = Rig::start();
    rig.put_object("in/1", content);
    let import = rig.import("pk:S", "CSV", json!({}));
    let message = import["FailureMessage"].as_str().unwrap_or_default().to_owned();
    (message, sorted_items(&rig.client, "copy"))
}

#[test]
fn line_endings_blank_rows_and_empty_columns_change_nothing() {
    let clean = imported(b"pk,v\na,1\nb,2\n");
    assert_eq!((clean.0.as_str(), clean.1.len()), ("", 2));
    for text in [
        "pk,v\ra,1\rb,2\r",
        "\u{feff}\"pk\",\"v\"\r\n\r\n\"a\",\"1\"\r\n,\r\nb,\"2\"",
        "pk,v,,\na,1,,\nb,2\n",
    ] {
        assert_eq!(imported(text.as_bytes()), clean, "{text:?}");
    }
}

#[test]
fn a_header_that_cannot_be_right_refuses_its_object() {
    for (text, cause) in [
        ("pk;v\na;1\n", r#"the header, whose first cell is "pk;v", lacks the key "pk""#),
        ("PK,v\na,1\n", r#"the header, whose first cell is "PK", lacks the key "pk""#),
        ("Orders,\npk,v\na,1\n", r#"the header, whose first cell is "Orders", lacks the key"#),
        ("a,1\n", r#"the header, whose first cell is "a", lacks the key"#),
        ("pk, v\na, 1\n", r#"the heading " v" starts or ends with a space"#),
        ("pk,v,v\na,,1\n", r#"two columns are named "v""#),
    ] {
        let (message, items) = imported(text.as_bytes());
        assert!(message.contains(&format!("in/1, line 1: {cause}")), "{message}");
        assert!(items.is_empty(), "{text:?}");
    }
}

#[test]
fn a_stray_quote_or_another_encoding_fails_its_row_alone() {
    let rows = b"a,\"x\"y\nb,\"\"\"x\"\",\n\"\nc,\"x\\\"y\"\nd,5\" disk\ne,\xe9\nf,\"\"\n";
    // Enough for rows to lie across the parser's buffers.
    let (message, items) = imported(&[&b"pk,v\n"[..], &rows.repeat(500)].concat());
    for line in [2, 5, 6] {
        assert!(message.contains(&format!("line {line}: a quote is out of place")), "{message}");
    }
    assert!(message.contains("line 7: the text is not UTF-8: save the file as UTF-8\n"));
    assert!(message.contains("The first 10 of 2000:"), "{message}");
    assert_eq!(
        items,
        [json!({"pk": {"S": "b"}, "v": {"S": "\"x\",\n"}}), json!({"pk": {"S": "f"}})]
    );
}
