//! The status page: read-only, rendered here, with no outside assets. maud escapes all text from rows.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use axum::extract::{ConnectInfo, Query, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Site, sections};
use crate::inspect::status::status;
use crate::inspect::why::why;
use crate::inspect::{Level, history};
use crate::settings::Audience;
use crate::support::error::Result;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Only our own style and script may run, should any text ever get past the escaping.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = |text: &str| {
        base64::engine::general_purpose::STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
    };
    format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        hash(STYLE),
        hash(SCRIPT)
    )
});

#[derive(serde::Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    tenant: String,
}

pub(super) async fn serve(
    State(site): State<Site>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Query(search): Query<Search>,
) -> Response {
    match site.settings.page_audience {
        Audience::Nobody => return (StatusCode::NOT_FOUND, "The status page is off (http.page).\n").into_response(),
        Audience::Loopback if !is_local(client, &headers) => {
            let advice = "The status page has no login, so it answers only on localhost. Use a port-forward, or set http.page to anyone.\n";
            return (StatusCode::FORBIDDEN, advice).into_response();
        }
        _ => {}
    }
    let _turn = site.visitors.acquire().await;
    let tenant = search.tenant.trim();
    let (code, (level, content)) = match content(&site, tenant).await {
        Ok(found) => (StatusCode::OK, found),
        Err(error) => (
            StatusCode::SERVICE_UNAVAILABLE,
            (Level::Problem, sections::unavailable(&error)),
        ),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                noscript { meta http-equiv="refresh" content="10"; }
                title { (sections::headline(level)) " · fleetrender" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { a href="?" { "fleetrender" } }
                    @if let Ok(git) = site.settings.git() { span.target { (git.url) " · " (git.branch) @if !git.path.is_empty() { " · " (git.path) } } }
                    form role="search" {
                        input type="search" name="tenant" value=(tenant) placeholder="Tenant id" aria-label="Tenant id";
                        button { "Why?" }
                    }
                }
                p #offline hidden { "The daemon does not answer. What is shown is old." }
                main { (content) }
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    };
    (
        code,
        [
            (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
            (header::CACHE_CONTROL, "no-store"),
        ],
        Html(page.into_string()),
    )
        .into_response()
}

async fn content(site: &Site, tenant: &str) -> Result<(Level, Markup)> {
    let (status, history) = (
        status(&site.settings, &site.db).await?,
        history(&site.db, 10, false).await?,
    );
    let why = if tenant.is_empty() {
        None
    } else {
        Some(why(&site.settings, &site.db, tenant).await?)
    };
    let content = html! {
        (sections::banner(&status))
        @if let Some(why) = &why { (sections::why(why)) }
        (sections::queue(&status.queue))
        @if !status.holds.is_empty() { (sections::holds(&status.holds)) }
        (sections::passes(&history.passes))
        (sections::grid(&status.fleet, status.deliveries.is_some()))
    };
    Ok((status.level, content))
}

/// The name is checked too: another site can point its own at 127.0.0.1, and so read us through a browser.
fn is_local(client: SocketAddr, headers: &HeaderMap) -> bool {
    let host = headers
        .get(header::HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_ours = |host: &str| {
        host == "localhost" || host.ends_with(".localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    client.ip().to_canonical().is_loopback() && host.is_none_or(|host| is_ours(host.host()))
}
