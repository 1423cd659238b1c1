//! The status page: read-only, rendered here, with no outside assets. maud escapes all text from rows.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use axum::extract::{ConnectInfo, Query, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Site;
use super::content::Focus;
use crate::inspect::Level;
use crate::settings::{Audience, Settings};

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

pub(super) async fn serve(
    State(site): State<Site>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Query(focus): Query<Focus>,
) -> Response {
    match site.settings.page_audience {
        Audience::Nobody => return (StatusCode::NOT_FOUND, "The status page is off (http.page).\n").into_response(),
        Audience::Loopback if !is_local(client, &headers) => {
            let advice = "The status page has no login, so it answers only on localhost. Use a port-forward, or set http.page to anyone.\n";
            return (StatusCode::FORBIDDEN, advice).into_response();
        }
        _ => {}
    }
    let (code, level, sections) = match site.content.read(&site.settings, &focus).await {
        Ok((level, sections)) => (StatusCode::OK, level, sections),
        Err(error) => {
            let notice = html! { section #unavailable { h2 { "The database can't be read" } p.words { (error) } } };
            (StatusCode::SERVICE_UNAVAILABLE, Level::Problem, notice)
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let page = frame(&site.settings, &focus, level, sections);
    (code, headers, Html(page.into_string())).into_response()
}

/// `page.js` patches `#content`, and changes `#headline` and `#offline` when it gets no answer.
fn frame(settings: &Settings, focus: &Focus, level: Level, sections: Markup) -> Markup {
    let (headline, level) = match level {
        Level::Ok | Level::Info => ("All is well", Level::Ok),
        Level::Warning => ("Needs attention", level),
        Level::Problem => ("Failing", level),
    };
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                noscript { meta http-equiv="refresh" content="10"; }
                title { (headline) " · fleetrender" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { a href="?" { "fleetrender" } }
                    @if let Ok(git) = settings.git() {
                        span.target { (git.url) " · " (git.branch) @if !git.path.is_empty() { " · " (git.path) } }
                    }
                    form role="search" {
                        input type="search" name="tenant" value=[&focus.tenant] placeholder="Tenant or namespace"
                            aria-label="Tenant or namespace" autocapitalize="none" spellcheck="false";
                        button { "Find" }
                    }
                }
                main #content {
                    div #headline .banner.(level.as_str()) {
                        div role="status" { h2 { (headline) } }
                        p #offline hidden {}
                    }
                    (sections)
                }
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    }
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
