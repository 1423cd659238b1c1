//! The alert rules and the dashboard agree with Prometheus, the runbook and the daemon.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use super::{Chart, Objects, items, text};
use crate::support::{Scratch, World, assert_contains, eventually_eq, own_file, require_program, run, write_file};

fn rule_file(objects: &Objects) -> &Value {
    &objects.get("PrometheusRule", "fleetrender")["spec"]
}

fn rules(objects: &Objects) -> Vec<&Value> {
    let rules: Vec<_> = items(&rule_file(objects)["groups"])
        .flat_map(|group| items(&group["rules"]))
        .collect();
    assert!(!rules.is_empty());
    rules
}

fn dashboard_queries(objects: &Objects) -> Vec<String> {
    let file = text(&objects.get("ConfigMap", "fleetrender-dashboard")["data"]["fleetrender.json"]);
    let dashboard: Value = serde_json::from_str(file).unwrap();
    let targets = items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"]));
    let queries: Vec<_> = targets
        .map(|target| text(&target["expr"]).replace("$__rate_interval", "5m"))
        .collect();
    assert!(!queries.is_empty());
    queries
}

fn metric_names(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words
        .filter(|word| word.starts_with("fleetrender_"))
        .map(str::to_owned)
        .collect()
}

#[test]
fn promtool_fires_each_alert() {
    let (Some(chart), Some(promtool)) = (Chart::open(), require_program("promtool")) else {
        return;
    };
    let (objects, folder, cases) = (
        chart.render("production", ""),
        Scratch::default(),
        own_file("deploy/alerts.test.yaml"),
    );
    write_file(&folder.join("rules.yaml"), rule_file(&objects).to_string());
    write_file(&folder.join("cases.yaml"), &cases);

    run(Command::new(promtool)
        .current_dir(&*folder)
        .args(["test", "rules", "cases.yaml"]))
    .success();

    for rule in rules(&objects) {
        assert_contains(&cases, &format!("{{alertname={}}}', value: 1}}", rule["alert"]));
    }
}

#[test]
fn the_dashboards_queries_are_promql() {
    let (Some(chart), Some(promtool)) = (Chart::open(), require_program("promtool")) else {
        return;
    };
    let (queries, folder) = (dashboard_queries(&chart.render("production", "")), Scratch::default());
    let as_rule = |(number, query)| json!({"record": format!("query_{number}"), "expr": query});
    let rules: Vec<_> = queries.iter().enumerate().map(as_rule).collect();
    write_file(
        &folder.join("rules.yaml"),
        json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string(),
    );
    run(Command::new(promtool)
        .current_dir(&*folder)
        .args(["check", "rules", "rules.yaml"]))
    .success();
}

#[test]
fn each_alert_links_to_a_section_of_the_runbook() {
    let Some(chart) = Chart::open() else { return };
    let objects = chart.render("production", "alerts: {runbookUrl: 'https://wiki.example.com/runbook'}");
    let runbook = own_file("docs/runbook.md").to_lowercase();
    let headings = runbook.lines().filter_map(|line| line.strip_prefix("## "));
    let mut links: BTreeSet<_> = headings
        .map(|heading| format!("https://wiki.example.com/runbook#{}", heading.replace(' ', "-")))
        .collect();
    for rule in rules(&objects) {
        let link = text(&rule["annotations"]["runbook_url"]);
        assert!(links.remove(link), "{link} is not a section, or is another alert's");
    }
}

#[test]
fn an_alert_can_be_tuned_or_switched_off() {
    let Some(chart) = Chart::open() else { return };
    let values = r#"alerts: {selector: 'env="prod"', noLeader: {enabled: false}, oldRequest: {seconds: 1000000}}"#;
    let objects = chart.render("production", values);
    let find = |name: &str| rules(&objects).into_iter().find(|rule| rule["alert"] == name);
    assert_eq!(find("FleetrenderNoLeader"), None);
    assert_contains(
        text(&find("FleetrenderOldRequest").unwrap()["expr"]),
        r#"{env="prod"}) > 1000000 "#,
    );
}

#[test]
fn a_daemon_serves_every_metric_that_the_rules_and_the_dashboard_name() {
    let Some(chart) = Chart::open() else { return };
    let objects = chart.render("production", "");
    let named = metric_names(&format!(
        "{} {}",
        rule_file(&objects),
        own_file("deploy/chart/dashboard.json")
    ));
    assert!(named.contains("fleetrender_leader") && named.contains("fleetrender_phase_seconds_bucket"));
    let world = World::migrated();
    world.db.add_tenant("acme");
    let daemon = world.daemon();

    let unserved = || Vec::from_iter(named.iter().filter(|name| daemon.metric(name, &[]).is_none()));
    eventually_eq("the metrics that are not served", unserved, Vec::<&String>::new());
}
