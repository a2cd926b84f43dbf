//! `statordb export`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use statordb_transfer::write::{Writer, Written};
use statordb_transfer::{Compression, Format};
use tempfile::NamedTempFile;

use super::api::Api;
use super::progress::{Progress, count};
use super::{Fallible, PARALLEL_MAX, STANDARD_STREAM, format_parser, located, tables};
use crate::commands::Outcome;
use crate::commands::client::ClientOptions;
use crate::commands::patience::Patience;

#[derive(clap::Args)]
pub struct Arguments {
    /// The table to read
    table: String,
    /// The file to write, compressed if its name ends in .gz or .zst [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// [default: csv or ion if the file is named so, or else dynamodb-json]
    #[arg(long, value_parser = format_parser())]
    format: Option<Format>,
    /// How many segments to scan at a time; with more than one, the order of the items varies
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=PARALLEL_MAX))]
    parallel: u8,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Scan<'a> {
    table_name: &'a str,
    consistent_read: bool,
    segment: u8,
    total_segments: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    exclusive_start_key: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    items: Vec<Box<RawValue>>,
    last_evaluated_key: Option<Box<RawValue>>,
}

impl Scan<'_> {
    /// Stops early if nobody takes the pages.
    fn run(mut self, api: Api<'_>, pages: &SyncSender<Fallible<Vec<Box<RawValue>>>>) -> Fallible {
        loop {
            let page: Page =
                serde_json::from_slice(&api.send("Scan", &serde_json::to_vec(&self)?)?)?;
            self.exclusive_start_key = page.last_evaluated_key;
            if pages.send(Ok(page.items)).is_err() || self.exclusive_start_key.is_none() {
                return Ok(());
            }
        }
    }
}

struct Export<'a> {
    arguments: &'a Arguments,
    api: Api<'a>,
    shape: tables::Shape,
    patience: Patience,
    progress: Progress,
}

impl Export<'_> {
    fn write(&self, out: &mut dyn Write, scratch: &Path) -> Fallible<Written> {
        let Arguments { table, output, format, parallel, .. } = self.arguments;
        let format =
            format.or_else(|| Format::of(output.as_ref()?)).unwrap_or(Format::DynamoDbJson);
        let mut writer =
            Writer::new(out, format, &self.shape.defined, || tempfile::tempfile_in(scratch))?;
        let api = self.api;
        thread::scope(|scope| -> Fallible {
            let (sender, pages) = mpsc::sync_channel(1);
            for segment in 0..*parallel {
                let scan = Scan {
                    table_name: table,
                    consistent_read: true,
                    segment,
                    total_segments: *parallel,
                    exclusive_start_key: None,
                };
                let sender = sender.clone();
                scope.spawn(move || {
                    scan.run(api, &sender).unwrap_or_else(|error| drop(sender.send(Err(error))))
                });
            }
            drop(sender);
            for page in pages {
                let items = page?;
                self.patience.go_on().map_err(|error| error.to_string())?;
                items.iter().try_for_each(|item| writer.write(item.get()))?;
                self.progress.add(items.len());
            }
            Ok(())
        })?;
        Ok(writer.finish()?)
    }

    /// The file appears only once it is whole.
    fn write_file(&self, path: &Path) -> Fallible<Written> {
        let failed = |error: io::Error| located(path, None, format!("cannot be written: {error}"));
        if path.exists() && !(self.arguments.force && path.is_file()) {
            return Err(located(path, None, "it exists; --force replaces a file").into());
        }
        if self.arguments.format.is_none() && is_named_for_tabs(path) {
            return Err(
                located(path, None, "cells are separated by commas, so name it .csv").into()
            );
        }
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let mut file = NamedTempFile::new_in(folder).map_err(failed)?;
        let written = match Compression::of(path) {
            Some(compression) => compression.write(&mut file, |out| self.write(out, folder)),
            None => self.write(&mut file, folder),
        }?;
        file.as_file().sync_all().map_err(failed)?;
        let kept =
            if self.arguments.force { file.persist(path) } else { file.persist_noclobber(path) };
        kept.map_err(|error| failed(error.error))?;
        Ok(written)
    }
}

fn is_named_for_tabs(path: &Path) -> bool {
    let name = if Compression::of(path).is_some() { path.with_extension("") } else { path.into() };
    name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tsv"))
}

fn export(arguments: &Arguments, api: Api<'_>) -> Fallible {
    let table = &arguments.table;
    let shape =
        tables::describe(api, table)?.ok_or_else(|| format!("there is no table {table}"))?;
    let export =
        Export { arguments, api, shape, patience: Patience::new()?, progress: Progress::new() };
    let written =
        match arguments.output.as_deref().filter(|path| *path != Path::new(STANDARD_STREAM)) {
            Some(path) => export.write_file(path),
            None => export.write(&mut io::stdout(), &std::env::temp_dir()),
        }?;
    export.progress.say(&format!("Exported {}", count(written.items, "item")));
    if written.retyped > 0 {
        export.progress.say(&format!(
            "Sets or binary values in {} became arrays and Base64; --format dynamodb-json keeps their types",
            count(written.retyped, "item")
        ));
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> Outcome {
    let is_broken_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match export(arguments, Api::Remote(&arguments.client.client()?)) {
        // A reader that stops early, as `head` does, is not an error.
        Err(error) if !error.downcast_ref().is_some_and(is_broken_pipe) => {
            Err(error.to_string().into())
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
