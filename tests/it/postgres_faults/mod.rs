//! Postgres as it is run: it goes away, sits behind a pooler or TLS, and grants little.

mod access;
mod clock;
mod outages;
mod pooler;
mod proxy;
mod pruning;
mod rewrites;
mod transactions;

/// A daemon that notices an outage, and its end, within seconds.
const QUICK: &[(&str, &str)] = &[
    ("render.poll_interval", "200ms"),
    ("lease.duration", "3s"),
    ("database.timeout", "2s"),
];
