//! Creates a table and loads its items, which are made as they are sent.

use std::cell::RefCell;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::connection::Connection;
use super::data::Table;
use super::requests::{BATCH_WRITE, BATCH_WRITE_ITEMS, Draw, GET, QUERY_INDEX, has_unprocessed};
use super::{Fallible, Run};
use crate::commands::transfer::api::{Api, Backoff, is_passing};
use crate::commands::transfer::progress::Progress;

/// Gives the time that loading took, or nothing if an earlier run had left the table loaded.
pub async fn fill(run: &Run<'_>, table: Table) -> Fallible<Option<Duration>> {
    // The last item is written after all the others, so a table that has it is complete.
    let last = run.data.count(table) - 1;
    let rng = &mut run.data.rng(table.name());
    if run.tables.open(table)? {
        let get = draw(run, table, last, rng).consistent(&GET);
        if call(run, GET.operation, &get)?["Item"].is_object() {
            return Ok(None);
        }
    }
    let progress = Progress::new();
    let starts = RefCell::new((0..last).step_by(BATCH_WRITE_ITEMS));
    let next = || starts.borrow_mut().next().filter(|_| run.goes_on());
    let work = async |mut connection: Connection<'_>, _: Instant| {
        while let Some(start) = next() {
            let end = last.min(start + BATCH_WRITE_ITEMS as u64);
            write(run, &mut connection, table, start..end).await?;
            progress.add((end - start) as usize);
        }
        Ok(())
    };
    let took = run.on_each_connection(work).await?;
    write(run, &mut Connection::open(run.endpoint).await?, table, last..last + 1).await?;
    if table == Table::Indexed {
        await_index(run, &(QUERY_INDEX.body)(&mut draw(run, table, last, rng)), last)?;
    }
    run.tables.mark_loaded(table);
    Ok(Some(took))
}

fn draw<'a>(run: &'a Run<'_>, table: Table, number: u64, rng: &'a mut Rng) -> Draw<'a> {
    Draw { data: &run.data, table, table_name: run.tables.name(table), number, rng }
}

fn call(run: &Run<'_>, operation: &str, body: &str) -> Fallible<Value> {
    let answer = Api::Remote(&run.endpoint.client).send(operation, body.as_bytes())?;
    Ok(serde_json::from_slice(&answer)?)
}

/// Writes one batch, and waits out throttling.
async fn write(
    run: &Run<'_>,
    connection: &mut Connection<'_>,
    table: Table,
    numbers: Range<u64>,
) -> Fallible {
    let rng = &mut run.data.rng(&format!("load {}", numbers.start));
    let mut body = draw(run, table, numbers.start, rng).batch_write(numbers);
    let (operation, mut backoff) = (BATCH_WRITE.operation, Backoff::default());
    while run.goes_on() {
        let cause =
            match connection.exchange(operation, &run.endpoint.request(operation, &body)?).await {
                Ok(answer) if has_unprocessed(operation, answer) => {
                    let answer: Value = serde_json::from_slice(answer)?;
                    body = json!({"RequestItems": answer["UnprocessedItems"]}).to_string();
                    "the server keeps leaving items unprocessed".into()
                }
                Ok(_) => return Ok(()),
                Err(error) if is_passing(&error) => Box::<dyn std::error::Error>::from(error),
                Err(error) => return Err(error.into()),
            };
        tokio::time::sleep(backoff.next_pause().ok_or(cause)?).await;
    }
    run.patience.go_on()
}

/// A global index may lag, and its answers would then count as wrong.
fn await_index(run: &Run<'_>, query: &str, number: u64) -> Fallible {
    let mut backoff = Backoff::default();
    while !(QUERY_INDEX.is_right)(&run.data, number, &call(run, QUERY_INDEX.operation, query)?) {
        run.patience.go_on()?;
        thread::sleep(backoff.next_pause().ok_or("the global index does not catch up")?);
    }
    Ok(())
}
