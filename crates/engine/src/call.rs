//! One request, as operations see it.

use std::sync::Arc;

use statordb_insight::meter::{Meter, Tab};
use statordb_model::{Result, arn};

use crate::access::Guard;
use crate::catalog::{TableRef, not_found, table_not_found};
use crate::rehearsal::{Lag, Throttle};
use crate::{Engine, Identity, operations};

/// What the transport knows of a request.
#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    /// The host and port by which the client reached this server.
    pub host: &'a str,
    /// Absent only on a server without keys, where every caller is the account's root.
    pub identity: Option<&'a Identity>,
}

pub(crate) struct Call<'a> {
    pub engine: &'a Engine,
    pub caller: Caller<'a>,
    /// Absent if the call is not metered.
    pub tab: Option<&'a Tab<'a>>,
    pub guard: Guard,
    /// Absent if the call is never throttled.
    pub throttle: Option<&'a Arc<Throttle>>,
    /// Absent if the call's reads are never stale.
    pub lag: Option<Lag<'a>>,
}

impl<'a> Call<'a> {
    /// A call that the server makes for itself, which stays out of the meter and of rehearsals.
    pub fn own(engine: &'a Engine) -> Self {
        Self {
            engine,
            tab: None,
            throttle: None,
            lag: None,
            caller: Caller { host: "", identity: None },
            guard: Guard::default(),
        }
    }

    /// Checks what the caller may do, and runs an operation on a tab of `meter`.
    pub async fn run(self, target: &str, body: &[u8], meter: Option<&Meter>) -> Result<Vec<u8>> {
        let (guard, clock) = (self.admit(target, body)?, &self.engine.clock);
        let operation = target.split_once('.').map_or(target, |(_, operation)| operation);
        let tab = meter.map(|meter| meter.open(operation, clock.now()));
        let call = Call { guard, tab: tab.as_ref(), ..self };
        let reply = async { operations::start(&call, target, body)?.await }.await;
        if let Some(tab) = &tab {
            tab.close(reply.as_ref().ok().map(Vec::len), || clock.now());
        }
        reply
    }

    /// The table whose items are read or written. One that is still being filled is not there yet.
    pub fn table(&self, name_or_arn: &str) -> Result<TableRef> {
        self.table_via(name_or_arn, None)
    }

    /// The table that is read, perhaps through an index, which policies tell apart from it.
    pub fn table_via(&self, name_or_arn: &str, index: Option<&str>) -> Result<TableRef> {
        let table = self.find(arn::table_name(name_or_arn), index)?;
        table.filter(|table| table.is_whole()).ok_or_else(not_found)
    }

    /// The table that is described or changed. Here the error names it.
    pub fn managed_table(&self, name_or_arn: &str) -> Result<TableRef> {
        let name = arn::table_name(name_or_arn);
        self.find(name, None)?.ok_or_else(|| table_not_found(name))
    }

    fn find(&self, name: &str, index: Option<&str>) -> Result<Option<TableRef>> {
        let table = self.engine.catalog.get(name);
        self.authorize_lookup(name, index, table.as_deref().map(|table| &**table))?;
        Ok(table)
    }

    pub fn table_arn(&self, name: &str) -> String {
        arn::table_arn(&self.engine.options.region, name)
    }
}
