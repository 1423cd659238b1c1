//! `database.url`, read as libpq reads it. What we can't do as libpq would is refused by name.
//!
//! sqlx's own parser takes one host, and ignores what it does not know, even where that weakens TLS.
//! No error here quotes a value, since a URL that is cut in the wrong place has its password anywhere.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::quote;
use super::tls::PrivateAuthority;
use crate::support::error::{Error, Result};
use crate::support::text::one_line;

/// Parameters that we follow, each with the variable that libpq takes in its place. sqlx reads the other variables.
const FOLLOWED: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", ""),
    ("user", ""),
    ("password", ""),
    ("application_name", ""),
    ("options", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("search_path", ""),
];

/// Parameters that we can't follow: each with its variable, the values that ask for nothing, and the fix.
#[rustfmt::skip]
const UNSUPPORTED: &[(&str, &str, &[&str], &str)] = &[
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"], "use sslmode=verify-full, which also proves who the server is"),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"], "use sslmode=verify-full"),
    ("require_auth", "PGREQUIREAUTH", &[], "use sslmode=verify-full, so that only the real server can ask for the password"),
    ("requirepeer", "PGREQUIREPEER", &[], "keep the socket in a folder that only the server can write"),
    ("sslcrl", "PGSSLCRL", &[], "put only authorities that you still trust in sslrootcert"),
    ("sslcrldir", "PGSSLCRLDIR", &[], "put only authorities that you still trust in sslrootcert"),
    ("sslpassword", "", &[], "give sslkey a key with no passphrase"),
    ("sslidentity", "", &[], "give the certificate and its key as PEM, in sslcert and sslkey"),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"], "sslcert is sent whenever the server asks for it"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"], "set it on the server"),
    ("target_session_attrs", "", &["any", "read-write", "primary", "prefer-standby"], "fleetrender always chooses the primary"),
    ("service", "", &[], "unset PGSERVICE too, and write the host, user, database and sslmode in the URL"),
    ("passfile", "", &[], "set PGPASSFILE, or database.password_file"),
    ("replication", "", &["0", "false", "off", "no"], "fleetrender needs an ordinary connection"),
];

/// Parameters of libpq and of ORMs that change neither where we connect, nor what we read, nor how safely.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "client_encoding", "fallback_application_name", "gssdelegation", "gsslib", "keepalives", "keepalives_count",
    "keepalives_idle", "keepalives_interval", "krbsrvname", "load_balance_hosts", "max_protocol_version",
    "min_protocol_version", "ssl_max_protocol_version", "sslcompression", "sslkeylogfile", "sslsni", "tcp_user_timeout",
    "sslnegotiation", "ApplicationName", "applicationName", "connectTimeout", "connection_timeout",
    "charset", "connection_limit", "encoding", "pgbouncer", "pool", "pool_timeout", "serverVersion", "socket_timeout",
    "statement-cache-capacity", "statement_cache_size", "timeout", "uselibpqcompat",
];

type Parameters = BTreeMap<String, String>;

pub struct DatabaseUrl {
    /// In the order in which they are tried.
    pub(super) servers: Vec<Server>,
    pub(super) connect_timeout: Option<Duration>,
    pub search_path: Option<String>,
    /// The names of the parameters that nobody is known to define.
    pub unknown: Vec<String>,
}

pub(super) struct Server {
    pub options: PgConnectOptions,
    pub address: Option<IpAddr>,
    pub authority: Option<PrivateAuthority>,
}

impl Server {
    pub fn name(&self) -> String {
        match self.options.get_socket() {
            Some(folder) => folder.display().to_string(),
            None => format!("{}:{}", self.options.get_host(), self.options.get_port()),
        }
    }
}

fn malformed(problem: &str) -> Error {
    Error::usage(format!("database.url is not a Postgres URL{problem}"))
        .hint("write postgres://user:password@host:5432/database, with special characters percent-encoded")
}

impl DatabaseUrl {
    /// `variable` reads the environment.
    pub(super) fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut parameters = parameters_of(url)?;
        let variables = UNSUPPORTED.iter().map(|(name, variable, ..)| (*name, *variable));
        for (name, variable_name) in FOLLOWED.iter().copied().chain(variables) {
            if let Some(value) = variable(variable_name).filter(|value| !value.is_empty()) {
                parameters.entry(name.to_owned()).or_insert(value);
            }
        }
        if !parameters.contains_key("sslmode") {
            // A service's file may ask for TLS.
            parameters.extend(variable("PGSERVICE").map(|name| ("service".to_owned(), name)));
            add(
                &mut parameters,
                "requiressl",
                variable("PGREQUIRESSL").unwrap_or("0".into()),
            );
        }
        let unknown = check_names(&parameters)?;
        let libpq_folder = Path::new(&variable("HOME").unwrap_or_default()).join(".postgresql");
        let (ssl_mode, authority) = choose_tls(&mut parameters, &libpq_folder)?;
        let seconds = parameters.get("connect_timeout").and_then(|text| text.parse().ok());
        Ok(Self {
            servers: servers(&parameters, ssl_mode, authority.as_ref())?,
            connect_timeout: seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs),
            search_path: parameters.remove("search_path"),
            unknown,
        })
    }
}

/// Every part of the URL, under libpq's name for it.
fn parameters_of(url: &str) -> Result<Parameters> {
    let Some(rest) = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://")) else {
        let is_conninfo = url.contains('=') && !url.contains("://");
        return Err(malformed(if is_conninfo { ": it has the form key=value" } else { "" }));
    };
    // A password may hold `?`, and a parameter may hold `@`.
    let before_path = rest.split('/').next().unwrap_or_default();
    let is_parameter = |text: &str| text.split_once('?').is_some_and(|(_, query)| query.contains('='));
    let (login, rest) = match before_path.rfind('@') {
        Some(at) if !is_parameter(&rest[..at]) => (&rest[..at], &rest[at + 1..]),
        _ => ("", rest),
    };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<&str>, Vec<&str>) = authority.split(',').map(host_and_port).unzip();

    let mut parameters = Parameters::new();
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", dbname),
    ];
    let pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    for (name, value) in parts.into_iter().chain(pairs) {
        if value.trim_matches(',').is_empty() {
            continue;
        }
        let name = decode(name)?;
        // Only here does `+` stand for a space, as forms and many drivers write it.
        let is_options = name.starts_with("options");
        let value = decode(&if is_options {
            value.replace('+', " ")
        } else {
            value.into()
        })?;
        add(&mut parameters, &name, value);
    }
    Ok(parameters)
}

fn host_and_port(text: &str) -> (&str, &str) {
    match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.trim_start_matches(':')),
        None => text.split_once(':').unwrap_or((text, "")),
    }
}

fn decode(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(malformed(": a % escape is not UTF-8 text")),
    }
}

/// Takes the spellings of sqlx, Prisma and JDBC too.
fn add(parameters: &mut Parameters, name: &str, value: String) {
    let more_options = |option: String| match parameters.get("options") {
        Some(options) => format!("{options} {option}"),
        None => option,
    };
    let server_setting = name.strip_prefix("options[").and_then(|rest| rest.strip_suffix(']'));
    let (name, value) = match (name, value.as_str()) {
        ("ssl-mode", _) => ("sslmode", value),
        ("ssl-root-cert" | "ssl-ca", _) => ("sslrootcert", value),
        ("ssl-cert", _) => ("sslcert", value),
        ("ssl-key", _) => ("sslkey", value),
        ("ssl" | "requiressl", "true" | "1" | "require") => ("sslmode", "require".into()),
        ("ssl" | "requiressl", "false" | "0") | ("sslaccept", "accept_invalid_certs") => return,
        ("sslaccept", "strict") => ("sslaccept", value),
        ("schema", _) => ("search_path", quote::identifier(&value)),
        ("currentSchema", _) => ("search_path", value),
        ("options", _) => ("options", more_options(value)),
        _ if let Some(setting) = server_setting => {
            let value = value.replace('\\', "\\\\").replace(' ', "\\ ");
            ("options", more_options(format!("-c {setting}={value}")))
        }
        _ => (name, value),
    };
    // `ssl=true` must not undo a stricter mode.
    let is_stricter = |mode: &String| name == "sslmode" && value == "require" && mode.starts_with("verify");
    if !parameters.get(name).is_some_and(is_stricter) {
        parameters.insert(name.to_owned(), value);
    }
}

/// Returns the names that are unknown, and look harmless.
fn check_names(parameters: &Parameters) -> Result<Vec<String>> {
    let mut unknown = Vec::new();
    for (name, value) in parameters {
        if let Some((_, variable, harmless, fix)) = UNSUPPORTED.iter().find(|(known, ..)| known == name) {
            if harmless.iter().any(|word| word.eq_ignore_ascii_case(value)) {
                continue;
            }
            let also = if variable.is_empty() {
                String::new()
            } else {
                format!(" (or {variable})")
            };
            return Err(
                Error::usage(format!("fleetrender can't honour the parameter {name}{also}"))
                    .hint(format!("take it out; {fix}")),
            );
        }
        let followed = || FOLLOWED.iter().map(|(known, _)| *known);
        if name == "sslaccept" && value == "strict" || followed().chain(HARMLESS.iter().copied()).any(|it| it == name) {
            continue;
        }
        let folded = name.to_lowercase();
        let mut important = followed().chain(["schema", "channel_binding"]);
        let meant = important.find(|known| strsim::damerau_levenshtein(known, &folded) <= known.len() / 4);
        let name = one_line(name, 40);
        if meant.is_some() || ["ssl", "tls", "schema"].iter().any(|word| folded.contains(word)) {
            let hint = match meant {
                Some(known) => format!("did you mean {known}?"),
                None => "use sslmode and sslrootcert for TLS, and schema for the search path".into(),
            };
            return Err(Error::usage(format!("fleetrender does not know the parameter {name}")).hint(hint));
        }
        unknown.push(name);
    }
    Ok(unknown)
}

/// With an authority, the mode is that of the way to our own end of the TLS connection.
fn choose_tls(parameters: &mut Parameters, libpq_folder: &Path) -> Result<(PgSslMode, Option<PrivateAuthority>)> {
    let default_file = |name: &str| {
        let path = libpq_folder.join(name);
        path.exists().then(|| path.display().to_string())
    };
    let root = parameters.remove("sslrootcert").or_else(|| default_file("root.crt"));
    let trusts_system = root.as_deref() == Some("system");
    let mode = match parameters.get("sslmode").map(|mode| mode.parse()) {
        Some(Ok(PgSslMode::Disable)) => PgSslMode::Disable,
        _ if parameters.contains_key("sslaccept") => PgSslMode::VerifyFull,
        None if trusts_system => PgSslMode::VerifyFull,
        // sqlx would never try TLS for `allow`.
        None | Some(Ok(PgSslMode::Allow)) => PgSslMode::Prefer,
        Some(Ok(mode)) => mode,
        Some(Err(_)) => {
            return Err(Error::usage("its sslmode is not one of libpq's")
                .hint("use disable, allow, prefer, require, verify-ca or verify-full"));
        }
    };
    if parameters.contains_key("sslcert") && !parameters.contains_key("sslkey") {
        let no_key = || {
            Error::usage("it has sslcert and no sslkey")
                .hint("add sslkey; if the file is the server's authority, as for Prisma, call it sslrootcert")
        };
        parameters.insert("sslkey".into(), default_file("postgresql.key").ok_or_else(no_key)?);
    }

    let is_there = |root: &String| root.contains("-----BEGIN") || Path::new(root).exists();
    let roots = match (mode, root) {
        (PgSslMode::VerifyFull, _) if trusts_system => return Ok((mode, None)),
        (_, _) if trusts_system => {
            return Err(Error::usage("sslrootcert=system needs sslmode=verify-full").hint("set that mode"));
        }
        (PgSslMode::VerifyCa, None) => {
            return Err(
                Error::usage("sslmode=verify-ca with no sslrootcert would take anybody's certificate")
                    .hint("add sslrootcert=FILE, or use sslmode=verify-full"),
            );
        }
        (PgSslMode::VerifyCa | PgSslMode::VerifyFull, Some(root)) => root,
        (PgSslMode::Require, Some(root)) if is_there(&root) => root,
        _ => return Ok((mode, None)),
    };
    if let Some(list) = default_file("root.crl") {
        return Err(
            Error::usage(format!("fleetrender can't honour the revocation list {list}"))
                .hint("move it, and put only authorities that you still trust in sslrootcert"),
        );
    }
    let authority = PrivateAuthority {
        roots,
        checks_host_name: matches!(mode, PgSslMode::VerifyFull),
        client: parameters.remove("sslcert").zip(parameters.remove("sslkey")),
    };
    Ok((PgSslMode::Disable, Some(authority)))
}

fn servers(parameters: &Parameters, ssl_mode: PgSslMode, authority: Option<&PrivateAuthority>) -> Result<Vec<Server>> {
    let list = |name: &str| Vec::from_iter(parameters.get(name).map_or("", String::as_str).split(','));
    let hosts = list("host");
    let addresses = list("hostaddr");
    let ports = list("port");
    let count = hosts.len().max(addresses.len());
    if ports.len() != 1 && ports.len() != count {
        return Err(malformed(": it needs one port, or one for each host"));
    }

    let mut servers = Vec::new();
    for index in 0..count {
        let item = |list: &[&str]| list.get(index).filter(|it| !it.is_empty()).map(|it| (*it).to_owned());
        let port = if ports.len() == 1 { ports[0] } else { ports[index] };
        let port = if port.is_empty() { "5432" } else { port };
        if port.parse::<u16>().is_err() {
            return Err(malformed(": its port is not a number"));
        }
        let address = item(&addresses).map(|address| address.parse()).transpose();
        let address: Option<IpAddr> = address.map_err(|_| malformed(": its hostaddr is not an IP address"))?;

        // By way of a URL, because only then does sqlx look in ~/.pgpass for this host and user.
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.append_pair("port", port);
        query.extend_pairs(item(&hosts).or(item(&addresses)).map(|host| ("host", host)));
        query.extend_pairs(item(&addresses).map(|address| ("hostaddr", address)));
        for name in [
            "dbname",
            "user",
            "password",
            "application_name",
            "options",
            "sslcert",
            "sslkey",
        ] {
            query.extend_pairs(parameters.get(name).map(|value| (name, value)));
        }
        let options: PgConnectOptions = format!("postgres://?{}", query.finish())
            .parse()
            .map_err(|_| malformed(""))?;

        // libpq never uses TLS on a socket.
        let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
        let ssl_mode = if is_socket { PgSslMode::Disable } else { ssl_mode };
        servers.push(Server {
            options: options.ssl_mode(ssl_mode).ssl_root_cert_from_pem(Vec::new()),
            address,
            authority: authority.filter(|_| !is_socket).cloned(),
        });
    }
    Ok(servers)
}

#[cfg(test)]
#[path = "url_tests.rs"]
mod tests;
