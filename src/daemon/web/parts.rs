//! Small pieces that the sections of the page share.

use maud::{Markup, html};

use crate::core::tenant::TenantId;
use crate::inspect::Finding;
use crate::outside::postgres::Time;

pub fn when(time: Option<Time>) -> Markup {
    html! { @if let Some(time) = time { time datetime=(time.0) title=(time.utc()) { (time.relative()) } } @else { "–" } }
}

/// A message may quote a row, so none of it is taken for markup, not even a backtick.
pub fn findings(findings: &[Finding]) -> Markup {
    html! {
        ul.findings {
            @for finding in findings {
                li {
                    span.tag.(finding.level.as_str()) title=(finding.level.as_str()) { (finding.topic) }
                    span.words { (finding.message) @if let Some(fix) = &finding.fix { span.dim { " – " (fix) } } }
                }
            }
        }
    }
}

/// The address of this page with one parameter.
pub fn address(parameter: &str, value: &str) -> String {
    url::form_urlencoded::Serializer::for_suffix("?".to_owned(), 1)
        .append_pair(parameter, value)
        .finish()
}

pub fn tenant_link(id: &str) -> Markup {
    html! { a.words href=(address("tenant", id)) { (TenantId::new(id)) } }
}

/// On a narrow screen a table's row becomes a block, in which each cell shows its label.
pub fn table<const N: usize>(labels: [&str; N], rows: impl IntoIterator<Item = (String, [Markup; N])>) -> Markup {
    html! {
        table {
            thead { tr { @for label in labels { th { (label) } } } }
            tbody {
                @for (id, cells) in rows {
                    tr id=(id) { @for (label, cell) in labels.iter().zip(cells) { td data-label=(label) { (cell) } } }
                }
            }
        }
    }
}
