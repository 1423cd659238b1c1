//! A GitHub App, against a token endpoint that checks what GitHub checks.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::{Value, json};

use super::{QUICK, assert_kept_secret, new_token, wait_for_error, world_with_a_newcomer};
use crate::support::git_host::Host;
use crate::support::http::{Reply, Request, serve};
use crate::support::{Authority, Listener, Scratch, World, assert_contains, require_program, run};

/// Each token that it issues is the only one that its host then lets in.
struct Github {
    host: Arc<Host>,
    issued: Arc<Mutex<Vec<String>>>,
    keys: Scratch,
    _endpoint: Listener,
}

impl Github {
    /// Points the world at it. None if the test must be skipped.
    fn start(world: &mut World, token_life: SignedDuration) -> Option<Self> {
        Self::start_with(world, token_life, None, Duration::ZERO)
    }

    /// Its host learns of each token only after `lag`.
    fn start_with(
        world: &mut World,
        token_life: SignedDuration,
        authority: Option<&Authority>,
        lag: Duration,
    ) -> Option<Self> {
        let (openssl, keys) = (require_program("openssl")?, Scratch::default());
        for words in [
            "genrsa -traditional -out app.pem 2048",
            "genrsa -out other.pem 2048",
            "rsa -in app.pem -RSAPublicKey_out -outform DER -out app.der",
        ] {
            run(Command::new(&openssl).current_dir(&*keys).args(words.split(' '))).success();
        }
        let public_key = fs::read(keys.join("app.der")).unwrap();
        let (host, issued) = (
            Arc::new(Host::serve(&world.remote, None)),
            Arc::new(Mutex::new(Vec::new())),
        );
        host.admit("x-access-token", &new_token());
        let (its_host, its_tokens) = (Arc::clone(&host), Arc::clone(&issued));
        let endpoint = serve(authority, move |request| {
            let (status, body) = match check(request, &public_key) {
                Err(message) => ("401 Unauthorized", json!({"message": message})),
                Ok(()) => {
                    let token = new_token();
                    its_host.admit_after(lag, "x-access-token", &token);
                    its_tokens.lock().unwrap().push(token.clone());
                    (
                        "201 Created",
                        json!({"token": token, "expires_at": Timestamp::now() + token_life}),
                    )
                }
            };
            Reply::Send(status, format!("Content-Type: application/json\r\n\r\n{body}").into())
        });
        world.set("git.url", &host.url());
        world.set(
            "git.github_app.api_url",
            &format!(
                "http{}://127.0.0.1:{}/api/v3",
                authority.map_or("", |_| "s"),
                endpoint.port()
            ),
        );
        world.set("git.github_app.id", "1234");
        world.set("git.github_app.installation_id", "56");
        world.set(
            "git.github_app.private_key_file",
            keys.join("app.pem").to_str().unwrap(),
        );
        Some(Self {
            host,
            issued,
            keys,
            _endpoint: endpoint,
        })
    }

    fn issued(&self) -> Vec<String> {
        self.issued.lock().unwrap().clone()
    }
}

fn check(request: &Request, public_key: &[u8]) -> Result<(), &'static str> {
    let require = |holds: bool, complaint| if holds { Ok(()) } else { Err(complaint) };
    let decode = |part: &str| URL_SAFE_NO_PAD.decode(part).unwrap();
    let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
    require(
        request.method == "POST" && request.target == "/api/v3/app/installations/56/access_tokens",
        "not found",
    )?;
    require(!request.header("user-agent").is_empty(), "no user agent")?;

    let jwt = request
        .header("authorization")
        .strip_prefix("Bearer ")
        .ok_or("no JWT")?;
    let (signed, signature) = jwt.rsplit_once('.').ok_or("no signature")?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, public_key);
    require(
        key.verify(signed.as_bytes(), &decode(signature)).is_ok(),
        "wrong signature",
    )?;
    let (header, claims) = signed.split_once('.').ok_or("no claims")?;
    let (header, claims, now) = (
        parse(&decode(header)),
        parse(&decode(claims)),
        Timestamp::now().as_second(),
    );
    require(
        header["alg"] == "RS256" && claims["iss"] == "1234",
        "wrong algorithm or issuer",
    )?;
    require(
        claims["iat"].as_i64().is_some_and(|issued| issued <= now),
        "issued in the future",
    )?;
    require(
        claims["exp"]
            .as_i64()
            .is_some_and(|end| (now + 1..=now + 600).contains(&end)),
        "wrong expiry",
    )?;
    let least = json!({"repositories": ["remote"], "permissions": {"contents": "write"}});
    require(parse(&request.body) == least, "asks for more than it needs")
}

#[test]
fn one_token_serves_many_pushes_until_it_is_revoked() {
    let mut world = world_with_a_newcomer();
    let Some(github) = Github::start(&mut world, SignedDuration::from_hours(1)) else {
        return;
    };
    let daemon = world
        .fleetrender(&["run"])
        .set_all(QUICK)
        .env("RUST_LOG", "debug")
        .daemon();
    world.wait_until_idle();
    world.db.add_tenant("bolt");
    world.remote.wait_for_tenants(&["acme", "bolt"]);
    assert_eq!(github.issued().len(), 1);

    github.host.admit("x-access-token", &new_token());
    world.db.add_tenant("core");
    world.remote.wait_for_tenant("core");
    assert_eq!(github.issued().len(), 2);

    let log = daemon.stop().stderr;
    let key = fs::read_to_string(github.keys.join("app.pem")).unwrap();
    for secret in github.issued().iter().map(String::as_str).chain(key.lines().nth(5)) {
        assert_kept_secret(&world, secret, &log);
    }
}

#[test]
fn a_token_that_is_about_to_expire_is_renewed_while_it_still_works() {
    let mut world = world_with_a_newcomer();
    let Some(github) = Github::start(&mut world, SignedDuration::from_mins(2)) else {
        return;
    };
    let daemon = world.daemon();
    let before = github.issued().len();

    world.db.add_tenant("bolt");
    world.remote.wait_for_tenants(&["acme", "bolt"]);
    assert!(github.issued().len() > before);
    assert_eq!(daemon.passes(&[("outcome", "failed")]), 0);
}

#[test]
fn a_wrong_key_is_explained_and_the_right_one_is_picked_up() {
    let mut world = world_with_a_newcomer();
    let Some(github) = Github::start(&mut world, SignedDuration::from_hours(1)) else {
        return;
    };
    let garbage = world
        .fleetrender(&["render"])
        .set("git.github_app.private_key_file", github.keys.join("app.der"));
    garbage.run().exits(1).says("GitHub App");

    let mounted = github.keys.join("other.pem");
    let _daemon = world.daemon_with(&[("git.github_app.private_key_file", mounted.to_str().unwrap())]);
    assert_contains(&wait_for_error(&world), "401 Unauthorized: wrong signature");

    fs::rename(github.keys.join("app.pem"), mounted).unwrap();
    world.remote.wait_for_tenant("acme");
}

#[test]
fn a_new_token_is_kept_until_github_knows_it() {
    let mut world = world_with_a_newcomer();
    let Some(github) = Github::start_with(&mut world, SignedDuration::from_hours(1), None, Duration::from_secs(2))
    else {
        return;
    };
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
    assert_eq!(github.issued().len(), 1);
}

#[test]
fn the_authority_that_git_is_given_counts_for_the_api_too() {
    let Some(authority) = Authority::create() else { return };
    let mut world = world_with_a_newcomer();
    let Some(_github) = Github::start_with(
        &mut world,
        SignedDuration::from_hours(1),
        Some(&authority),
        Duration::ZERO,
    ) else {
        return;
    };
    world.run(&["render"]).exits(1).says("certificate");
    world
        .fleetrender(&["render"])
        .env("GIT_SSL_CAINFO", authority.certificate())
        .run()
        .success();
    world.write(
        ".gitconfig",
        &format!("[http]\nsslCAInfo = {}\n", authority.certificate().display()),
    );
    world.render();
}
