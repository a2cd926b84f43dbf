//! Takes DynamoDB Local's command line, by turning its flags into those of `statordb serve`.

use std::ffi::OsString;
use std::path::Path;

/// `arguments` start with the program's name. Those of any other subcommand stay as they are.
pub fn translate(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments = arguments.into_iter().peekable();
    let mut translated = Vec::from_iter(arguments.next());
    translated.extend(arguments.next_if(|word| word == "serve"));
    if translated.len() == 1
        && !arguments.peek().is_some_and(|it| it.as_encoded_bytes().starts_with(b"-"))
    {
        translated.extend(arguments);
        return translated;
    }
    while let Some(word) = arguments.next() {
        let flag = word.to_str().unwrap_or_default();
        // Local takes its flags after one hyphen or two.
        match flag.strip_prefix("--").or_else(|| flag.strip_prefix('-')).unwrap_or_default() {
            name @ ("port" | "cors" | "help" | "version") => {
                translated.push(format!("--{name}").into())
            }
            "inMemory" => translated.push("--in-memory".into()),
            "dbPath" => {
                arguments.peek().inspect(|folder| warn_of_old_data(Path::new(folder)));
                translated.push("--data-dir".into());
            }
            // Every client shares one database, nothing is reported, and there is nothing to tune.
            "sharedDb" | "disableTelemetry" | "optimizeDbBeforeStartup" => {}
            "delayTransientStatuses" => {
                eprintln!(
                    "statordb: -delayTransientStatuses has no effect: an index is active once it is built"
                );
            }
            // These are Java's, and a container's command often starts with them.
            "jar" => drop(arguments.next()),
            _ if flag.starts_with("-D") || flag.starts_with("-X") => {}
            _ => translated.push(word),
        }
    }
    translated
}

/// Someone who keeps Local's folder would otherwise find their tables gone, with no word of why.
fn warn_of_old_data(folder: &Path) {
    let mut files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    if let Some(file) = files.find(|file| file.extension().is_some_and(|it| it == "db")) {
        eprintln!(
            "statordb: {file:?} is not read. To copy its tables, run DynamoDB Local, then `statordb export` and `statordb import`"
        );
    }
}
