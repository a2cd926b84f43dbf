//! `statordb backup`

use std::error::Error;
use std::io;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;
use statordb_insight::text::printable;

use super::archive::{Header, Writer};
use super::client::{Client, ClientOptions};
use super::patience::Patience;
use super::{Outcome, report};

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write
    file: PathBuf,
    /// Replace the file if it exists, once the new backup is whole
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Begun {
    id: u64,
    tables_being_restored: Vec<String>,
    #[serde(flatten)]
    header: Header,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    items: Vec<Box<RawValue>>,
    position: Option<String>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let name = arguments.file.display();
    let unwritable = |error: io::Error| format!("cannot write {name}: {error}");
    let (client, patience) = (arguments.client.client()?, Patience::new()?);
    let file = Writer::create(&arguments.file, arguments.force).map_err(unwritable)?;
    let begun: Begun = client.call("Statordb.BeginBackup", &json!({}))?;
    for table in &begun.tables_being_restored {
        eprintln!(
            "statordb: table {} is being restored, imported or replicated here, and is left out",
            printable(table)
        );
    }
    let copied = copy(&client, &patience, &begun, file);
    // If this fails, the server lets go of the tables by itself.
    drop(client.call::<IgnoredAny>("Statordb.EndBackup", &json!({"Id": begun.id})));
    let items = copied.map_err(|error| match error.downcast::<io::Error>() {
        Ok(error) => unwritable(*error).into(),
        Err(error) => error,
    })?;
    let Header { time, tables } = &begun.header;
    report::print(format_args!(
        "Wrote {name}, as of {}. Tables: {}. Items: {items}.\n",
        printable(time),
        tables.len()
    ))
}

/// Gives the number of items.
fn copy(
    client: &Client,
    patience: &Patience,
    begun: &Begun,
    mut file: Writer,
) -> Result<u64, Box<dyn Error>> {
    file.header(&begun.header)?;
    let mut items = 0;
    for table in begun.header.table_names() {
        let mut next = Some(String::new());
        while let Some(position) = next {
            let request = json!({"Id": begun.id, "TableName": table, "Position": position});
            let page: Page = patience.call(client, "Statordb.ReadBackup", &request)?;
            page.items.iter().try_for_each(|item| file.item(item))?;
            next = page.position;
        }
        items += file.end_table(&table)?;
    }
    file.finish()?;
    Ok(items)
}
