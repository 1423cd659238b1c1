//! Telling Argo CD of a push, as GitHub would. One that is lost costs only a wait for Argo CD's own poll.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use metrics::counter;
use ring::hmac;
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::{ArgoSettings, Origin};
use crate::support::error::{Error, Result};
use crate::support::http::{client, explain};
use crate::support::telemetry::metrics::WEBHOOK_FAILURES;
use crate::support::text::hex;

const DEADLINE: Duration = Duration::from_secs(5);
const RETRY_WAITS: [Duration; 3] = [
    Duration::from_millis(500),
    Duration::from_secs(2),
    Duration::from_secs(8),
];

#[derive(Clone, Debug)]
pub struct Pushed {
    /// Set only if `paths` is all that differs from it. Argo CD then reuses what it rendered for the rest.
    pub before: Option<String>,
    pub after: String,
    /// From the root of the repository.
    pub paths: BTreeSet<String>,
}

impl Pushed {
    fn absorb(&mut self, later: Self) {
        if later.before.as_ref() != Some(&self.after) {
            self.before = None;
        }
        self.after = later.after;
        self.paths.extend(later.paths);
    }

    fn payload(&self, origin: &Origin) -> String {
        let default_branch = if origin.is_default_branch() { &origin.branch } else { "" };
        json!({
            "ref": format!("refs/heads/{}", origin.branch),
            "before": self.before.as_deref().unwrap_or_default(),
            "after": self.after,
            "repository": {"html_url": origin.web_url(), "default_branch": default_branch},
            "commits": [{"modified": self.paths}],
        })
        .to_string()
    }
}

/// A task for each webhook, so that one that is down does not delay another. `finish` joins them.
#[derive(Default)]
pub struct Webhooks {
    queues: Vec<UnboundedSender<Pushed>>,
    tasks: JoinSet<()>,
}

impl Webhooks {
    pub fn start(settings: Option<&ArgoSettings>) -> Self {
        let mut webhooks = Self::default();
        let Some(settings) = settings else { return webhooks };
        for url in &settings.webhooks {
            let (queue, pushes) = unbounded_channel();
            webhooks.queues.push(queue);
            webhooks.tasks.spawn(serve(settings.clone(), url.clone(), pushes));
        }
        webhooks
    }

    pub fn announce(&self, pushed: impl Fn() -> Pushed) {
        self.queues.iter().for_each(|queue| drop(queue.send(pushed())));
    }

    /// Gives what was announced a moment to go out.
    pub async fn finish(mut self) {
        self.queues.clear();
        let joining = async {
            while let Some(ended) = self.tasks.join_next().await {
                if let Err(error) = ended {
                    warn!(%error, "the task of a webhook has crashed");
                }
            }
        };
        if timeout(DEADLINE, joining).await.is_err() {
            warn!("a webhook of Argo CD has not answered; its poll will find the commit");
            self.tasks.shutdown().await;
        }
    }
}

async fn serve(settings: ArgoSettings, url: String, mut pushes: UnboundedReceiver<Pushed>) {
    while let Some(mut pushed) = pushes.recv().await {
        let mut waits = RETRY_WAITS.into_iter();
        loop {
            while let Ok(later) = pushes.try_recv() {
                pushed.absorb(later);
            }
            let Err(error) = call(&settings, &url, "push", pushed.payload(&settings.origin)).await else {
                break;
            };
            let Some(wait) = waits.next() else {
                warn!(webhook = shown(&url), %error, "cannot tell Argo CD; its poll will find the commit");
                counter!(WEBHOOK_FAILURES).increment(1);
                break;
            };
            sleep(wait).await;
        }
    }
}

/// Has each webhook check our signature, which refreshes nothing. Returns how each answered.
pub async fn ping(settings: &ArgoSettings) -> Vec<(String, Result<()>)> {
    let ping = async |url: &String| (shown(url), call(settings, url, "ping", "{}".into()).await);
    join_all(settings.webhooks.iter().map(ping)).await
}

/// The rest of a URL may hold a secret.
fn shown(url: &str) -> String {
    url::Url::parse(url)
        .map(|url| url.origin().ascii_serialization())
        .unwrap_or_default()
}

async fn call(settings: &ArgoSettings, url: &str, event: &str, body: String) -> Result<()> {
    let request = client(settings.ca_file.as_slice())?.post(url).timeout(DEADLINE);
    let mut request = request
        .header("X-GitHub-Event", event)
        .header("Content-Type", "application/json");
    if let Some(secret) = &settings.webhook_secret {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.read()?.expose_secret().as_bytes());
        let signature = hex(hmac::sign(&key, body.as_bytes()).as_ref());
        request = request.header("X-Hub-Signature-256", format!("sha256={signature}"));
    }
    match request.body(body).send().await.map_err(explain)?.status() {
        status if status.is_success() => Ok(()),
        status => Err(Error::failed(format!("it answered {status}"))
            .hint("check argo.webhooks, and that argo.webhook_secret is Argo CD's webhook.github.secret")),
    }
}

#[cfg(test)]
#[test]
fn pushes_that_are_merged_never_vouch_for_a_commit_between_them() {
    let push = |before: &str, after: &str| Pushed {
        before: Some(before.into()),
        after: after.into(),
        paths: [after.to_owned()].into(),
    };
    let mut pushed = push("a", "b");
    pushed.absorb(push("b", "c"));
    assert_eq!((pushed.before.as_deref(), &*pushed.after), (Some("a"), "c"));
    pushed.absorb(push("theirs", "d"));
    assert_eq!(
        (pushed.before, Vec::from_iter(pushed.paths)),
        (None, vec!["b".into(), "c".into(), "d".into()])
    );
}
