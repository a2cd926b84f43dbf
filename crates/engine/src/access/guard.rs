//! Applies an operation's rule to one call.

use statordb_model::arn::Arn;
use statordb_model::key::{KeyPart, PREFIX_BYTES};
use statordb_model::policy::Partitions;
use statordb_model::schema::{Index, Table};
use statordb_model::{Error, ErrorKind, Result};
use statordb_store::KeyRange;

use super::Resource;
use super::rules::{self, ItemActions, Members, Rule};
use crate::catalog::TableRef;
use crate::streams::Window;
use crate::write::Write;
use crate::{Call, request};

/// What is left to check while an operation runs. The default, nothing, suits the engine's own work.
#[derive(Clone, Copy, Default)]
pub(crate) struct Guard(Option<&'static ItemActions>);

impl Call<'_> {
    /// Checks all that can be checked before an operation runs.
    pub(crate) fn admit(&self, target: &str, body: &[u8]) -> Result<Guard> {
        let whole =
            |resource, partitions| self.judge(&rules::own_action(target), resource, partitions);
        match rules::rule(target) {
            Rule::Items(actions) => return Ok(Guard(Some(actions))),
            Rule::Named(named) => {
                let members: Members = request::parse(body)?;
                let names = named(&members);
                if names.is_empty() {
                    whole(Resource::Everything, Partitions::All)?;
                }
                names.into_iter().try_for_each(|name| self.admit_named(target, name, &members))?;
            }
            Rule::Listing => whole(Resource::Listing, Partitions::None)?,
            Rule::Everything => whole(Resource::Everything, Partitions::All)?,
        }
        Ok(Guard(None))
    }

    fn admit_named(&self, target: &str, name_or_arn: &str, members: &Members) -> Result<()> {
        let action = rules::own_action(target);
        let mut arn = Arn::parse(name_or_arn).unwrap_or(Arn { table: name_or_arn, child: None });
        match action.as_str() {
            // The root can always lift a policy, so that none locks a table for good.
            "dynamodb:DeleteResourcePolicy" if self.caller.identity.is_none() => return Ok(()),
            "dynamodb:SearchVectors" => {
                arn.child = members.index_name.as_deref().map(|index| ("index", index));
            }
            "dynamodb:CreateTable" => {
                if members.resource_policy.is_some() {
                    self.authorize_on("dynamodb:PutResourcePolicy", arn)?;
                }
                if members.tags.as_ref().is_some_and(|tags| !tags.is_empty()) {
                    self.authorize_on("dynamodb:TagResource", arn)?;
                }
            }
            _ => {}
        }
        self.authorize_on(&action, arn)
    }

    /// Checks an action on the whole of a table, index, stream or backup.
    pub(crate) fn authorize_on(&self, action: &str, arn: Arn<'_>) -> Result<()> {
        let describes =
            action.starts_with("dynamodb:Describe") || action.starts_with("dynamodb:List");
        let partitions = if describes { Partitions::None } else { Partitions::All };
        let table = self.policy_holder(arn);
        self.judge(action, Resource::Named(arn, table.as_deref().map(|table| &**table)), partitions)
    }

    /// A stream, and so its policy, outlives its table.
    fn policy_holder(&self, arn: Arn<'_>) -> Option<TableRef> {
        let Some(("stream", label)) = arn.child else { return self.engine.catalog.get(arn.table) };
        let tables = self.engine.catalog.tables();
        let window = Window::named(&tables, arn.table, label, self.engine.clock.now())?;
        tables.by_space.get(&window.table.key.space).cloned()
    }

    /// Passes if the operation might be allowed on some item of the table or index.
    pub(crate) fn authorize_lookup(
        &self,
        name: &str,
        index: Option<&str>,
        table: Option<&Table>,
    ) -> Result<()> {
        let Some(actions) = self.item_actions(table) else { return Ok(()) };
        let arn = Arn { table: name, child: index.map(|index| ("index", index)) };
        let judge = |action| self.judge(action, Resource::Named(arn, table), Partitions::Some);
        let mut outcomes = actions.all().map(judge);
        let first = outcomes.next().unwrap_or_else(|| Err(no_action()));
        first.or_else(|denial| outcomes.find(Result::is_ok).unwrap_or(Err(denial)))
    }

    /// Each key is checked on the one of `tables` that it belongs to.
    pub(crate) fn authorize_keys(&self, tables: &[TableRef], keys: &[Vec<u8>]) -> Result<()> {
        let Some(actions) = tables.iter().find_map(|table| self.item_actions(Some(table))) else {
            return Ok(());
        };
        for key in keys {
            if let Some(table) =
                tables.iter().find(|table| key.starts_with(&table.key.space.bytes()))
            {
                self.judge_items(actions.read, table, None, table.key.parts(key).next())?;
            }
        }
        Ok(())
    }

    pub(crate) fn authorize_range(
        &self,
        table: &Table,
        index: Option<&Index>,
        range: &KeyRange,
    ) -> Result<()> {
        let Some(actions) = self.item_actions(Some(table)) else { return Ok(()) };
        let layout = index.map_or(&table.key, |index| &index.key);
        let leading = layout.parts(&range.start).next().filter(|part| {
            let partition = &range.start[..PREFIX_BYTES + part.encoded_bytes()];
            range.end <= KeyRange::past_prefix(partition.to_vec())
        });
        self.judge_items(actions.read, table, index, leading)
    }

    pub(crate) fn authorize_write(&self, write: &Write) -> Result<()> {
        let Some(actions) = self.item_actions(Some(&write.table)) else { return Ok(()) };
        let leading = write.table.key.parts(&write.key).next();
        self.judge_items(actions.of_write(&write.action), &write.table, None, leading)
    }

    /// Absent if there is nothing to check, as for most calls to a server without keys.
    fn item_actions(&self, table: Option<&Table>) -> Option<&'static ItemActions> {
        let has_policy = table.is_some_and(|table| table.policy.is_some());
        self.guard.0.filter(|_| self.caller.identity.is_some() || has_policy)
    }

    /// Without a leading key, every partition is reached.
    fn judge_items(
        &self,
        action: Option<&str>,
        table: &Table,
        index: Option<&Index>,
        leading_key: Option<KeyPart<'_>>,
    ) -> Result<()> {
        let arn = Arn { table: &table.name, child: index.map(|index| ("index", &*index.name)) };
        let text = leading_key.map(KeyPart::text);
        let partitions = text.as_deref().map_or(Partitions::All, Partitions::One);
        self.judge(action.ok_or_else(no_action)?, Resource::Named(arn, Some(table)), partitions)
    }

    fn judge(
        &self,
        action: &str,
        resource: Resource<'_>,
        partitions: Partitions<'_>,
    ) -> Result<()> {
        self.engine.judge(self.caller.identity, action, resource, partitions)
    }
}

fn no_action() -> Error {
    Error::new(
        ErrorKind::AccessDenied,
        "No action allows this operation to reach items in this way",
    )
}
