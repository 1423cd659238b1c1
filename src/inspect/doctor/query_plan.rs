//! What Postgres's plan of the source shows of it. A plan sees through views, but not into most functions. Pure.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::outside::postgres::columns::KeyType;

/// It fits every type of integer, and is part of the probe for a uuid.
const PROBE: &str = "31415";
const NAME: &str = r#"(?:"(?:[^"]|"")+"|[a-z_][a-z0-9_$]*)"#;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"'(?:[^']|'')*'"));
static COLUMN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"({NAME})\.({NAME}|\*)")));
/// Between columns, casts of them and constants. Postgres puts each comparison in parentheses.
static EQUALITY: LazyLock<Regex> = LazyLock::new(|| {
    let side = format!(r"({NAME}\.{NAME}|\({NAME}\.{NAME}\)::[a-z ]+|'[^']*'::[a-z ]+|[0-9]+)");
    pattern(&format!(r"\({side} = {side}\)"))
});
static UNSTEADY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(now|(clock|statement|transaction)_timestamp|timeofday|random|gen_random_uuid|uuid_generate_v[14]|uuidv[47])\(\)",
        r"|\b(CURRENT_(TIMESTAMP|DATE|TIME)|LOCALTIME(STAMP)?)\b"
    ))
});
/// These are constants by the time that there is a plan.
static RELATIVE_DATE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)'(now|today|tomorrow|yesterday)'\s*::\s*(date|time)"));

/// A tenant to ask the plan for, which is easy to find in it.
pub(super) fn probe(key: KeyType) -> &'static str {
    match key {
        KeyType::Text | KeyType::Integer => PROBE,
        KeyType::Uuid => "00000000-0000-4000-8000-000000031415",
    }
}

/// A schema and a name.
type Table = (String, String);

#[derive(Default)]
pub(super) struct QueryPlan {
    /// By their aliases.
    tables: HashMap<String, Table>,
    expressions: Vec<String>,
    /// Whether some columns go by the names that a subquery gives them.
    has_renamed_columns: bool,
    /// One that is materialized reads every column that it selects.
    pub has_with_queries: bool,
}

/// One side of a comparison.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Operand {
    Probe,
    Column { alias: String, name: String },
}

impl QueryPlan {
    /// From `EXPLAIN (VERBOSE, FORMAT JSON)`.
    pub fn new(explained: &Value) -> Self {
        let mut plan = Self::default();
        plan.add(&explained[0]["Plan"]);
        plan
    }

    fn add(&mut self, node: &Value) {
        let text = |key: &str| node[key].as_str().unwrap_or_default().to_owned();
        let is_scan = node["Relation Name"].is_string();
        if is_scan {
            self.tables
                .insert(text("Alias"), (text("Schema"), text("Relation Name")));
        }
        self.has_renamed_columns |= matches!(text("Node Type").as_str(), "CTE Scan" | "Subquery Scan");
        self.has_with_queries |= text("Node Type") == "CTE Scan";
        // Such a scan may hand on every column. Its parent names those that are used.
        let hands_on_all = is_scan && matches!(text("Parent Relationship").as_str(), "Outer" | "Inner");
        for (key, value) in node.as_object().into_iter().flatten() {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            match key.as_str() {
                "Plans" => items.iter().for_each(|child| self.add(child)),
                "Output" if hands_on_all => {}
                _ => self
                    .expressions
                    .extend(items.iter().filter_map(Value::as_str).map(str::to_owned)),
            }
        }
    }

    /// Above the scans, a partitioned table keeps its own alias, and its partitions have that with a number.
    fn table_of(&self, alias: &str) -> Option<&Table> {
        self.tables
            .get(alias)
            .or_else(|| self.tables.get(&format!("{alias}_1")))
    }

    fn is_alias_of(&self, alias: &str, members: &[Table]) -> bool {
        self.table_of(alias).is_some_and(|table| members.contains(table))
    }

    fn scans(&self, members: &[Table]) -> bool {
        self.tables.values().any(|table| members.contains(table))
    }

    /// `*` stands for the whole row. None if the plan does not show the table.
    pub fn columns_read(&self, members: &[Table]) -> Option<BTreeSet<String>> {
        let mut columns = BTreeSet::new();
        for expression in &self.expressions {
            for found in COLUMN.captures_iter(&LITERAL.replace_all(expression, "''")) {
                if self.is_alias_of(&unquoted(&found[1]), members) {
                    columns.insert(unquoted(&found[2]));
                }
            }
        }
        self.scans(members).then_some(columns)
    }

    /// For the plan of one tenant: the table's columns that must equal that tenant. None if the plan can't tell.
    pub fn columns_equal_to_tenant(&self, members: &[Table]) -> Option<BTreeSet<String>> {
        let comparisons = self.expressions.iter().flat_map(|it| EQUALITY.captures_iter(it));
        let pairs =
            Vec::from_iter(comparisons.filter_map(|found| Some([self.operand(&found[1])?, self.operand(&found[2])?])));
        let mut equal = BTreeSet::from([Operand::Probe]);
        while let Some(pair) = pairs.iter().find(|[a, b]| equal.contains(a) != equal.contains(b)) {
            equal.extend(pair.clone());
        }
        let mut columns = BTreeSet::new();
        let mut reaches_a_table = false;
        for operand in equal {
            let Operand::Column { alias, name } = operand else {
                continue;
            };
            reaches_a_table |= self.table_of(&alias).is_some();
            if self.is_alias_of(&alias, members) {
                columns.insert(name);
            }
        }
        let may_be_hidden = columns.is_empty() && self.has_renamed_columns;
        (reaches_a_table && self.scans(members) && !may_be_hidden).then_some(columns)
    }

    /// A partition's column counts as its table's.
    fn operand(&self, text: &str) -> Option<Operand> {
        if text.starts_with(|c: char| c == '\'' || c.is_ascii_digit()) {
            return text.contains(PROBE).then_some(Operand::Probe);
        }
        let found = COLUMN.captures(text)?;
        let alias = unquoted(&found[1]);
        let parent = alias.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('_');
        let is_partitioned = |parent: &&str| !self.tables.contains_key(*parent) && self.table_of(parent).is_some();
        Some(Operand::Column {
            alias: parent.filter(is_partitioned).unwrap_or(&alias).to_owned(),
            name: unquoted(&found[2]),
        })
    }

    /// A call whose value changes although no row does.
    pub fn unsteady_call(&self, query: &str) -> Option<String> {
        let in_plan = self.expressions.iter().find_map(|expression| {
            let code = LITERAL.replace_all(expression, "''");
            UNSTEADY.find(&code).map(|call| call.as_str().to_owned())
        });
        in_plan.or_else(|| RELATIVE_DATE.captures(query).map(|found| format!("'{}'", &found[1])))
    }
}

fn unquoted(name: &str) -> String {
    let inner = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.map_or(name.to_owned(), |inner| inner.replace("\"\"", "\""))
}
