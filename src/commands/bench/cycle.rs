//! What a test suite does for each test: create a table, write, query, and delete the table.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::connection::Connection;
use super::data::Table;
use super::requests::{Draw, PUT, QUERY};
use super::tally::{Measured, Tally};
use super::{Fallible, Run, tables};

const CREATION_MAX: Duration = Duration::from_mins(2);

pub async fn measure(run: &Run<'_>) -> Fallible<Measured> {
    let tally = RefCell::new(Tally::default());
    let work = async |mut connection: Connection<'_>, start: Instant| {
        let mut began = start;
        while began - start < run.duration && run.goes_on() {
            match cycle(run, &mut connection).await {
                Ok(()) => tally.borrow_mut().succeed(began.elapsed()),
                // It may have left a table behind, so going on would pile them up.
                Err(error) => {
                    tally.borrow_mut().fail(error);
                    break;
                }
            }
            began = Instant::now();
        }
        Ok(())
    };
    let elapsed = run.on_each_connection(work).await?;
    Ok(Measured { elapsed, parts: vec![("", tally.into_inner())], signed_ahead: 0.0 })
}

async fn cycle(run: &Run<'_>, connection: &mut Connection<'_>) -> Fallible {
    let mut call = async |operation: &str, body: &str| -> Fallible<Value> {
        let request = run.endpoint.request(operation, body)?;
        Ok(serde_json::from_slice(connection.exchange(operation, &request).await?)?)
    };
    let (table, table_name) = (Table::Plain, &run.tables.claim_another());
    let named = json!({"TableName": table_name}).to_string();

    let began = Instant::now();
    let created = call("CreateTable", &tables::definition(table, table_name).to_string()).await?;
    let mut is_active = created["TableDescription"]["TableStatus"] == "ACTIVE";
    while !is_active {
        is_active = call("DescribeTable", &named).await?["Table"]["TableStatus"] == "ACTIVE";
        if began.elapsed() > CREATION_MAX {
            return Err(format!("{table_name} does not become active").into());
        } else if !is_active {
            // Waiting in proportion overshoots by a tenth at most, however slow the server is.
            tokio::time::sleep(began.elapsed() / 10).await;
        }
    }

    let rng = &mut run.data.rng("cycle");
    let mut draw = Draw { data: &run.data, table, table_name, number: 0, rng };
    call(PUT.operation, &(PUT.body)(&mut draw)).await?;
    let page = call(QUERY.operation, &draw.consistent(&QUERY)).await?;
    if run.data.recognise(&page["Items"][0]) != Some(0) {
        return Err("a query did not find the item that was just written".into());
    }
    call("DeleteTable", &named).await?;
    run.tables.release(table_name);
    Ok(())
}
