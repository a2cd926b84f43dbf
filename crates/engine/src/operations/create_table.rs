//! CreateTable

use serde::Deserialize;
use serde::de::IgnoredAny;
use statordb_model::key::KeyAttribute;
use statordb_model::policy::Policy;
use statordb_model::schema::{IndexKind, Table};
use statordb_model::{Error, Result, arn};

use crate::catalog::Edit;
use crate::constraints::{self, Constraints, refuse_present};
use crate::tables::description::Description;
use crate::tables::indexes::{IndexRequest, NewIndex};
use crate::tables::keys::{self, AttributeDefinition, KeySchema, KeySchemaElement};
use crate::tables::settings::{Settings, SettingsRequest};
use crate::tables::vectors::{self, NewVectorIndex, VectorIndexRequest};
use crate::tables::{ONE_ACCOUNT, policy, tags};
use crate::{Call, Options};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Request {
    table_name: Option<String>,
    attribute_definitions: Option<Vec<AttributeDefinition>>,
    key_schema: Option<Vec<KeySchemaElement>>,
    local_secondary_indexes: Option<Vec<IndexRequest>>,
    global_secondary_indexes: Option<Vec<IndexRequest>>,
    tags: Option<Vec<tags::TagRequest>>,
    #[serde(flatten, deserialize_with = "crate::request::flattened")]
    settings: SettingsRequest,
    vector_indexes: Option<Vec<VectorIndexRequest>>,
    resource_policy: Option<String>,
    global_table_source_arn: Option<IgnoredAny>,
    global_table_settings_replication_mode: Option<IgnoredAny>,
}

/// A table whose members meet their constraints.
pub(crate) struct NewTable {
    name: String,
    pub attributes: Vec<KeyAttribute>,
    pub key: KeySchema,
    indexes: Vec<NewIndex>,
    vectors: Vec<NewVectorIndex>,
    tags: Vec<(String, String)>,
    settings: Settings,
    policy: Option<Policy>,
}

pub(super) async fn run(call: &Call<'_>, request: Request) -> Result<Vec<u8>> {
    let new = request.check()?;
    let name = new.name.clone();
    let table =
        call.engine.catalog.create(&name, |edit| new.define(&call.engine.options, edit)).await?;
    Ok(Description::of(call, &table).await?.reply("TableDescription", "ACTIVE"))
}

impl Request {
    pub fn check(self) -> Result<NewTable> {
        let name = arn::table_name(&constraints::managed_table(self.table_name)?).to_owned();
        let mut constraints = Constraints::default();
        let attributes = constraints.required("attributeDefinitions", self.attribute_definitions);
        let attributes = keys::check_definitions(attributes, &mut constraints);
        let key = KeySchema::check("keySchema", self.key_schema, 1, &mut constraints);
        let settings = self.settings.check(&mut constraints);
        let tags = tags::check(self.tags.unwrap_or_default(), &mut constraints);
        let global =
            check_indexes(self.global_secondary_indexes, IndexKind::Global, &mut constraints);
        let local = check_indexes(self.local_secondary_indexes, IndexKind::Local, &mut constraints);
        let vectors = vectors::check_list(self.vector_indexes, &mut constraints);
        constraints.finish()?;
        let replication = [
            ("GlobalTableSourceArn", self.global_table_source_arn.is_some()),
            (
                "GlobalTableSettingsReplicationMode",
                self.global_table_settings_replication_mode.is_some(),
            ),
        ];
        refuse_present(&replication, ONE_ACCOUNT)?;
        let policy = self.resource_policy.as_deref().map(policy::parse).transpose()?;
        let indexes = local?.into_iter().chain(global?).collect();
        Ok(NewTable { name, attributes, key, indexes, vectors: vectors?, tags, settings, policy })
    }
}

/// Broken constraints are reported before the error that this returns.
fn check_indexes(
    requests: Option<Vec<IndexRequest>>,
    kind: IndexKind,
    constraints: &mut Constraints,
) -> Result<Vec<NewIndex>> {
    let (path, member) = match kind {
        IndexKind::Local => ("localSecondaryIndexes", "LocalSecondaryIndexes"),
        IndexKind::Global => ("globalSecondaryIndexes", "GlobalSecondaryIndexes"),
    };
    if requests.as_ref().is_some_and(Vec::is_empty) {
        return Err(Error::invalid_parameter(format_args!("List of {member} is empty")));
    }
    let check = |(request, position): (IndexRequest, usize)| {
        request.check(kind, format_args!("{path}.{position}.member"), constraints)
    };
    Ok(requests.into_iter().flatten().zip(1..).map(check).collect())
}

impl NewTable {
    pub fn define(self, options: &Options, edit: &mut Edit) -> Result<Table> {
        let Self { name, attributes, .. } = self;
        if self.key.len() > attributes.len() {
            return Err(Error::validation(
                "Invalid KeySchema: Some index key attribute have no definition",
            ));
        }
        let key = self.key.layout(&attributes, None, edit.new_space())?;
        keys::check_distinct(&attributes)?;
        let mut table = Table::new(name, key, edit.now);
        self.settings.apply(&mut table, options, edit)?;
        for index in self.indexes {
            index.add_to(&mut table, &attributes, edit)?;
        }
        for index in self.vectors {
            index.add_to(&mut table, &attributes, edit)?;
        }
        vectors::admit(&mut table, options, edit)?;
        table.attributes = attributes;
        check_all_used(&table)?;
        tags::add(&mut table.tags, self.tags)?;
        table.policy = self.policy.map(|document| policy::revise(document, edit));
        Ok(table)
    }
}

fn check_all_used(table: &Table) -> Result<()> {
    let defined: Vec<_> =
        table.attributes.iter().map(|attribute| attribute.name.as_str()).collect();
    let used: Vec<_> = defined.iter().copied().filter(|name| table.uses_attribute(name)).collect();
    if used.len() == defined.len() {
        return Ok(());
    }
    Err(Error::invalid_parameter(match table.indexes.is_empty() && table.vector_indexes.is_empty() {
        true => "Number of attributes in KeySchema does not exactly match number of attributes defined in AttributeDefinitions".to_owned(),
        false => format!(
            "Some AttributeDefinitions are not used. AttributeDefinitions: [{}], keys used: [{}]",
            defined.join(", "),
            used.join(", ")
        ),
    }))
}
