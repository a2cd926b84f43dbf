//! Sends one table's changes to one other region, a batch in each step.

use std::time::Duration;

use statordb_model::key::Space;
use statordb_model::schema::{Group, Log, Mark, Member, Standing};
use statordb_model::{Error, Result, Timestamp};

use super::gather::Gathered;
use super::group;
use super::lapse::{self, Ends, Witness};
use super::message::{Address, Batch, Header, Reply};
use super::progress::{self, Position};
use crate::catalog::{TableRef, Tables};
use crate::{Engine, Progress, log};

/// How often a link with nothing to send makes sure that its replica answers.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long a replica that is being deleted has to send its last writes.
const DELETION_PATIENCE: Duration = Duration::from_secs(60);

/// Tells a link from all others, past and present.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LinkId {
    table: Space,
    group_id: String,
    pub region: String,
    term: u32,
}

impl LinkId {
    pub fn all(tables: &Tables) -> impl Iterator<Item = Self> {
        tables.by_space.values().flat_map(Self::of_table)
    }

    fn of_table(table: &TableRef) -> impl Iterator<Item = Self> {
        table.global().filter(|_| table.log.is_some()).into_iter().flat_map(|replication| {
            replication.others().map(|(region, member)| Self {
                table: table.key.space,
                group_id: replication.group.id.clone(),
                region: region.clone(),
                term: member.term,
            })
        })
    }

    /// The current definition, for as long as the link exists.
    pub fn table(&self, engine: &Engine) -> Option<TableRef> {
        let table = engine.catalog.tables().by_space.get(&self.table).cloned();
        table.filter(|table| Self::of_table(table).any(|id| id == *self))
    }
}

pub(super) struct Link {
    pub id: LinkId,
    position: Option<Position>,
    saved: Option<Position>,
    /// The group as the other region last showed it, and when that was.
    heard: Option<(Group, Timestamp)>,
    /// A mark, and where each lane ended once no more writes could come at or before it.
    goal: Option<(Mark, Vec<u64>)>,
    deleting_since: Option<Timestamp>,
    turn: u32,
    /// Whether the other region has said what it has seen of this one, since the link was made.
    has_greeted: bool,
}

impl Link {
    pub fn new(id: LinkId) -> Self {
        let (position, saved, heard, goal, deleting_since, turn) = Default::default();
        Self { id, position, saved, heard, goal, deleting_since, turn, has_greeted: false }
    }

    /// Busy if there may be more to send at once.
    pub async fn step(&mut self, engine: &Engine) -> Result<Progress> {
        engine.catalog.settle().await?;
        let Some(table) = self.id.table(engine) else { return Ok(Progress::Idle) };
        let Some(log) = &table.log else { return Ok(Progress::Idle) };
        let mut position = match &self.position {
            Some(position) => position.clone(),
            None => self.begin(engine, &table, log).await?,
        };
        let outcome = match self.member(&table).standing {
            Standing::Deleting => self.see_off(engine, &table, &position).await,
            _ => self.deliver(engine, &table, log, &mut position).await,
        };
        position.failure = outcome.as_ref().err().map(|error| error.message().to_owned());
        if outcome.is_err() {
            self.heard = None;
        }
        self.position = Some(position.clone());
        if self.position != self.saved
            && let Some(table) = self.id.table(engine)
            && position.save(engine, &table, &self.id.region).await?
        {
            self.saved = Some(position);
        }
        outcome
    }

    fn member<'t>(&self, table: &'t TableRef) -> &'t Member {
        &group::of(table).group.members[&self.id.region]
    }

    async fn begin(&mut self, engine: &Engine, table: &TableRef, log: &Log) -> Result<Position> {
        let replication = group::of(table);
        self.saved = Position::load(engine, replication, &self.id.region).await?;
        if let Some(saved) = &self.saved {
            return Ok(saved.clone());
        }
        // A new replica owes the members that it found only what its whole log holds. A deleted
        // one has nothing else.
        let is_in_log =
            replication.first_view == Some(replication.group.view()) || table.deleted.is_some();
        let mut position = Position {
            group_id: self.id.group_id.clone(),
            term: self.id.term,
            lanes: vec![0; log.lanes as usize],
            departures: replication.group.departures(),
            ..Position::default()
        };
        if !is_in_log {
            engine.catalog.drain().await?;
            (position.lanes, position.copy) = (log::ends(engine, log).await?, Some(Vec::new()));
            position.skip(&progress::trimmed(engine, replication).await?);
        }
        Ok(position)
    }

    async fn deliver(
        &mut self,
        engine: &Engine,
        table: &TableRef,
        log: &Log,
        position: &mut Position,
    ) -> Result<Progress> {
        if position.failure.is_some() || !self.has_greeted {
            // A region that may be down for days is not worth gathering a batch for each second.
            let header = self.header(engine, table, position);
            let is_applied = self.is_applied(engine, table, header, &Batch::default()).await?;
            position.has_answered |= is_applied;
            if table.is_retired() {
                return Ok(Progress::Busy);
            }
        }
        self.aim(engine, table, log, position).await?;
        self.turn = self.turn.wrapping_add(1);
        let Gathered { batch, next, is_all, page } =
            Gathered::read(engine, table, position, self.turn).await?;
        // The items of a table that has been deleted may have been half removed.
        if table.is_retired() {
            return Ok(Progress::Busy);
        }
        // Even an empty page tells which items have been deleted.
        let has_changes = batch.len() > 0 || page.is_some();
        if !has_changes {
            position.clone_from(&next);
        }
        let mut header = Header { page, ..self.header(engine, table, position) };
        header.is_farewell =
            is_all && self.member(table).standing == Standing::Active && is_ready_to_go(table);
        let has_news = has_changes || header.group.is_some() || header.is_farewell;
        if has_news {
            if !self.is_applied(engine, table, header, &batch).await? {
                return Ok(Progress::Busy);
            }
            *position = Position { has_answered: true, ..next };
        }
        if let Some((mark, ends)) = &self.goal
            && position.copy.is_none()
            && position.lanes.iter().zip(ends).all(|(next, end)| next >= end)
        {
            position.passed = *mark;
        }
        if is_all && self.is_filled_from_here(table) {
            self.activate(engine, table, position).await?;
        }
        Ok(if has_news || !is_all || table.is_retired() { Progress::Busy } else { Progress::Idle })
    }

    /// Takes up what the group now asks of the link: a new copy, or a new mark to pass.
    async fn aim(
        &mut self,
        engine: &Engine,
        table: &TableRef,
        log: &Log,
        position: &mut Position,
    ) -> Result<()> {
        let group = &group::of(table).group;
        if position.departures != group.departures() {
            engine.catalog.drain().await?;
            (position.departures, position.copy) = (group.departures(), Some(Vec::new()));
        }
        let mark = group.mark();
        if mark.cut == Timestamp(0) || position.passed == mark {
            self.goal = None;
        } else if self.goal.as_ref().is_none_or(|(aimed, _)| *aimed != mark) {
            engine.catalog.drain().await?;
            self.goal = Some((mark, log::ends(engine, log).await?));
        }
        Ok(())
    }

    /// Whether the other replica is new, and is whole once it has all that this one holds.
    fn is_filled_from_here(&self, table: &TableRef) -> bool {
        let (replication, member) = (group::of(table), self.member(table));
        let has_source = replication.others().any(|(region, _)| *region == member.source);
        member.standing == Standing::Creating
            && !has_source
            && table.deleted.is_none()
            && table.is_whole()
    }

    /// The replica hears first, so that it serves whoever has waited for it in this region.
    async fn activate(&mut self, engine: &Engine, table: &TableRef, at: &Position) -> Result<()> {
        let mut group = group::of(table).group.clone();
        group.advance(&self.id.region, self.id.term, Standing::Active);
        let header =
            Header { group: Some(group), creates: false, ..self.header(engine, table, at) };
        self.is_applied(engine, table, header, &Batch::default()).await.map(drop)
    }

    /// Tells a replica that it is to be deleted, and gives it up if it does not say farewell.
    async fn see_off(
        &mut self,
        engine: &Engine,
        table: &TableRef,
        position: &Position,
    ) -> Result<Progress> {
        let (now, header) = (engine.clock.now(), self.header(engine, table, position));
        let is_late = *self.deleting_since.get_or_insert(now) + DELETION_PATIENCE <= now;
        if !is_late && header.group.is_none() {
            return Ok(Progress::Idle);
        }
        if is_late
            || matches!(
                self.send(engine, table, header, &Batch::default()).await?,
                Reply::NoReplica
            )
        {
            group::advance(engine, table, &self.id.region, self.id.term, Standing::Gone).await?;
        }
        Ok(Progress::Busy)
    }

    fn header(&self, engine: &Engine, table: &TableRef, position: &Position) -> Header {
        let (replication, member, now) = (group::of(table), self.member(table), engine.clock.now());
        let is_known = self.heard.as_ref().is_some_and(|(theirs, when)| {
            *theirs == replication.group && (*when..*when + HEARTBEAT).contains(&now)
        });
        Header {
            group_id: self.id.group_id.clone(),
            from_term: replication.term,
            to_term: self.id.term,
            group: (!is_known).then(|| replication.group.clone()),
            creates: member.standing == Standing::Creating
                && member.source == replication.region
                && !position.has_answered,
            is_farewell: false,
            seen: Ends::default(),
            shown: Ends::default(),
            page: None,
        }
    }

    async fn send(
        &mut self,
        engine: &Engine,
        table: &TableRef,
        mut header: Header,
        batch: &Batch,
    ) -> Result<Reply> {
        header.seen = Witness::load(engine, group::of(table), &self.id.region).await?.ends;
        if batch.len() > 0 {
            header.shown = Ends::own(engine, table).await?;
        }
        let address = Address { region: &self.id.region, table: &table.name };
        let reply = address.send(engine, &header, batch).await?;
        if let Reply::Applied { seen, shown, .. } = &reply {
            self.compare_logs(engine, seen, shown).await?;
        }
        if let Reply::Applied { group: Some(theirs), .. } | Reply::Declined(theirs) = &reply
            && let Some(table) = self.id.table(engine)
        {
            group::merge(engine, &table, theirs).await?;
            self.heard = Some((theirs.clone(), engine.clock.now()));
        }
        Ok(reply)
    }

    /// Data is put back while the server is stopped, so one look at `seen` is enough.
    async fn compare_logs(&mut self, engine: &Engine, seen: &Ends, shown: &Ends) -> Result<()> {
        while let Some(mut table) = self.id.table(engine) {
            if !self.has_greeted {
                table = lapse::check(engine, &table, seen).await?;
                self.has_greeted = true;
            }
            if Witness::note(engine, &table, &self.id.region, shown, Mark::default()).await? {
                break;
            }
            engine.catalog.settle().await?;
        }
        Ok(())
    }

    /// False if the reply has changed the group instead.
    async fn is_applied(
        &mut self,
        engine: &Engine,
        table: &TableRef,
        header: Header,
        batch: &Batch,
    ) -> Result<bool> {
        let fault = match self.send(engine, table, header, batch).await? {
            Reply::Applied { .. } => return Ok(true),
            Reply::Declined(_) if table.is_retired() => return Ok(false),
            _ if self.member(table).standing == Standing::Creating => "has not created its replica",
            _ => "has lost its replica. Delete the replica, and add it again",
        };
        Err(Error::validation(format!("{} {fault}", self.id.region)))
    }
}

fn is_ready_to_go(table: &TableRef) -> bool {
    let replication = group::of(table);
    match replication.standing() {
        Standing::Leaving => replication.stable >= replication.leaves_after,
        standing => standing == Standing::Deleting,
    }
}
