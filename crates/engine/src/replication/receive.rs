//! Takes what another region sends.

use statordb_model::schema::{Group, Member, Replication, Standing, Table};
use statordb_model::{Error, ErrorKind, Item, Result};

use super::lapse::{self, Ends, Witness};
use super::message::{CHANGES_MAX, Change, Header, Outlook, Reply, Request, not_a_peer};
use super::{group, settings};
use crate::catalog::{TableRef, not_found};
use crate::log::Cause;
use crate::tables::settings::open_stream;
use crate::{Call, Engine, write};

pub(crate) async fn receive(call: &Call<'_>, request: Request) -> Result<Vec<u8>> {
    admit(call, &request)?;
    let (engine, Request { from, table_name, header, changes, .. }) = (call.engine, request);
    let reply = match header {
        None => serde_json::to_vec(&outlook(engine, &table_name)),
        Some(header) => {
            let rows = changes.into_iter().map(Change::into_row).collect::<Result<_>>()?;
            let delivery = Delivery { engine, from, table_name, header, rows };
            serde_json::to_vec(&delivery.accept().await?)
        }
    };
    Ok(reply.expect("a reply has only string keys"))
}

/// No policy is enough: the caller must be a peer, and on a server with keys have that peer's key.
fn admit(call: &Call<'_>, Request { from, to, changes, .. }: &Request) -> Result<()> {
    let denied = |message: String| Err(Error::new(ErrorKind::AccessDenied, message));
    let options = &call.engine.options;
    if call.caller.identity.is_some_and(|identity| identity.name() != from) {
        return denied(format!("Only the key named {from} may replicate for that region"));
    }
    if *to != options.region {
        return denied(format!("The server that was taken for {to} is {}", options.region));
    }
    if !options.peers.contains_key(from) {
        return denied(not_a_peer(call.engine, from).message().to_owned());
    }
    if changes.len() > CHANGES_MAX {
        return Err(Error::validation(format!("Changes can hold at most {CHANGES_MAX} changes")));
    }
    Ok(())
}

fn outlook(engine: &Engine, name: &str) -> Outlook {
    let table = engine.catalog.get(name);
    Outlook {
        has_table: table.is_some(),
        is_protected: table.is_some_and(|table| table.deletion_protection),
        peers: engine.options.peers.keys().cloned().collect(),
    }
}

struct Delivery<'a> {
    engine: &'a Engine,
    from: String,
    table_name: String,
    header: Header,
    rows: Vec<Item>,
}

impl Delivery<'_> {
    async fn accept(&self) -> Result<Reply> {
        if let Some(group) = self.header.group.as_ref().filter(|_| self.header.creates)
            && self.find().is_none()
        {
            self.create(group).await?;
        }
        while let Some(table) = self.find() {
            match self.apply(&table).await {
                Err(error) if error.kind() == ErrorKind::ResourceNotFound => {
                    self.engine.catalog.settle().await?;
                }
                outcome => return outcome,
            }
        }
        Ok(Reply::NoReplica)
    }

    /// The replica that is addressed, even if it has been deleted.
    fn find(&self) -> Option<TableRef> {
        let is_addressed = |table: &&TableRef| {
            table.replication.as_ref().is_some_and(|it| {
                it.group.id == self.header.group_id && it.term == self.header.to_term
            })
        };
        let tables = self.engine.catalog.tables();
        let named = tables.by_name.get(&self.table_name);
        named.into_iter().chain(tables.by_space.values()).find(is_addressed).cloned()
    }

    /// Gives `ResourceNotFound` if the definition changed meanwhile.
    async fn apply(&self, table: &TableRef) -> Result<Reply> {
        let Self { engine, from, header, .. } = self;
        let mut table = TableRef::clone(table);
        if self.are_members(&table) {
            table = lapse::check(engine, &table, &header.seen).await?;
        }
        // What a region did after it had gone counts for nothing.
        if let Some(theirs) = header.group.as_ref().filter(|_| self.are_members(&table)) {
            table = group::merge(engine, &table, theirs).await?;
        }
        if !self.are_members(&table) || table.deleted.is_some() {
            return Ok(Reply::Declined(group::of(&table).group.clone()));
        }
        self.store(&table).await?;
        let seen = Witness::load(engine, group::of(&table), from).await?.ends;
        let shown = Ends::own(engine, &table).await?;
        if header.is_farewell {
            table = group::advance(engine, &table, from, header.from_term, Standing::Gone).await?;
        }
        let is_wanted = header.group.is_some() || header.is_farewell;
        let group = is_wanted.then(|| group::of(&table).group.clone());
        Ok(Reply::Applied { group, seen, shown })
    }

    async fn store(&self, table: &TableRef) -> Result<()> {
        let Self { engine, from, header, rows, .. } = self;
        let sender = header.group.as_ref().and_then(|group| group.members.get(from));
        let passed = sender.map(|member| member.passed).unwrap_or_default();
        if !Witness::note(engine, table, from, &header.shown, passed).await? {
            return Err(not_found());
        }
        write::replicate(engine, table, rows, Cause::Replication).await?;
        match &header.page {
            Some(page) => lapse::sweep(engine, table, page, rows).await,
            None => Ok(()),
        }
    }

    fn are_members(&self, table: &Table) -> bool {
        let sender = |it: &Replication| it.group.standing(&self.from, self.header.from_term);
        table.global().is_some_and(|replication| sender(replication) != Standing::Gone)
    }

    async fn create(&self, group: &Group) -> Result<TableRef> {
        let (name, options) = (&self.table_name, &self.engine.options);
        let term = self.header.to_term;
        let is_invited = |(region, member): (&String, &Member)| {
            *region == options.region
                && (member.term, member.standing) == (term, Standing::Creating)
        };
        if group.id != self.header.group_id || !group.present().any(is_invited) {
            return Err(Error::validation("The group does not list the replica to create"));
        }
        let created = self.engine.catalog.create(name, |edit| {
            let mut table = settings::new_table(name, group, edit);
            table.replication = Some(Box::new(Replication {
                first_view: Some(group.view()),
                ..group::join(group.clone(), term, edit.new_space(), options)
            }));
            open_stream(&mut table, group.stream, options, edit)?;
            settings::follow(&mut table, options, edit)?;
            table.backfilling.clear();
            Ok(table)
        });
        created.await
    }
}
