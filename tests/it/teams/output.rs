//! What happens in the output folder.

use std::fs;

use serde_json::json;

use super::{BASE, Repository, URL, teams};
use crate::support::{assert_contains, assert_lacks, read_folder};

#[test]
fn a_handover_moves_one_file_and_reports_only_what_stays_behind() {
    let repository = Repository::default();
    repository
        .apps(&[BASE, &teams("red: {instances: [web]}")], &[])
        .success();
    let mut application = repository.object("apps-red/web.yaml");

    let blue = teams("blue: {instances: [web]}");
    let report = repository.apps(&[BASE, &blue], &["--json"]).success().json();
    application["spec"]["project"] = json!("blue");
    assert_eq!(repository.object("apps-blue/web.yaml"), application);
    assert!(!repository.0.join("manifests/apps-red").exists());
    let leftover = |kind, name| json!({"kind": kind, "name": name, "namespace": "syn"});
    assert_eq!(
        report["leftovers"],
        json!([leftover("AppProject", "red"), leftover("Application", "root-red")])
    );
    let included = &repository.object("apps/02_team-roots.yaml")["spec"]["source"]["directory"]["include"];
    assert_eq!(included, "{apps-blue/00_project.yaml,apps-blue/01_rootapp.yaml}");

    let output = repository.apps(&[BASE, &blue, "applications: [~db]"], &[]);
    assert_contains(&output.success().stdout, "1 object left over");
    assert_contains(
        &output.stdout,
        "kubectl delete --namespace=syn application.argoproj.io db",
    );
}

#[test]
fn check_fails_for_a_missing_an_edited_or_a_stale_file_and_writes_nothing() {
    let repository = Repository::default();
    assert_contains(
        &repository.apps(&[BASE], &["--check"]).exits(1).stdout,
        "Would write manifests/apps/web.yaml",
    );
    assert!(!repository.0.join("manifests").exists());
    repository.apps(&[BASE], &[]).success();
    let files = repository.files();
    repository.write("apps/web.yaml", &files["apps/web.yaml"].replace('\n', "\r\n"));
    assert_contains(
        &repository.apps(&[BASE], &["--check"]).success().stdout,
        "is up to date",
    );

    repository.write("apps/web.yaml", "edited");
    repository
        .apps(&[BASE], &["--check"])
        .exits(1)
        .says("is out of date")
        .says("would replace apps/web.yaml");
    repository.apps(&[BASE], &[]).success().says("replaced apps/web.yaml");
    let report = repository
        .apps(&[BASE, "applications: [~db]"], &["--check", "--json"])
        .exits(1)
        .json();
    assert_eq!(
        (&report["changed"], &report["removed"]),
        (&json!([]), &json!(["apps/db.yaml"]))
    );
    assert_eq!(repository.files(), files);
}

#[test]
fn other_people_s_files_stay_and_a_second_definition_is_refused() {
    let repository = Repository::default();
    repository
        .apps(&[BASE, &teams("red: {instances: [web]}")], &[])
        .success();
    let web = &repository.files()["apps-red/web.yaml"];
    let copy = web.replace("name: web", "name: mine");
    let broken = format!("{copy}: [");
    let theirs = [
        ("apps-red/README.md", "Ours."),
        ("apps-red/mine.yaml", &copy),
        ("apps-red/draft.yaml", &broken),
        ("web/deployment.yaml", web),
    ];
    theirs.iter().for_each(|(path, text)| repository.write(path, text));
    repository.apps(&[BASE], &[]).success();
    let files = repository.files();
    assert!(theirs.iter().all(|(path, text)| files[*path] == *text) && !files.contains_key("apps-red/web.yaml"));

    repository.write("apps/old.yaml", web.split_once('\n').unwrap().1);
    repository
        .apps(&[BASE], &[])
        .exits(1)
        .says("apps/old.yaml also defines the Application web");
}

#[test]
fn a_write_that_fails_half_way_is_undone() {
    let repository = Repository::default();
    repository.apps(&[BASE], &[]).success();
    // blue's files are in place by the time that red's folder can't be made.
    repository.write("apps-red", "in the way");
    let (before, both) = (
        repository.files(),
        teams("blue: {instances: [db]}, red: {instances: [web]}"),
    );
    repository
        .apps(&[BASE, &both], &[])
        .exits(1)
        .says("apps-red/00_project.yaml, so no file was changed");
    assert_eq!(repository.files(), before);

    let (red, elsewhere) = (repository.0.join("manifests/apps-red"), repository.0.join("elsewhere"));
    fs::remove_file(&red).unwrap();
    fs::create_dir(&elsewhere).unwrap();
    std::os::unix::fs::symlink(&elsewhere, &red).unwrap();
    repository.apps(&[BASE, &both], &[]).exits(1).says("symbolic link");
    assert!(read_folder(&elsewhere).is_empty());
}

#[test]
fn init_gives_the_singletons_to_teams_once_and_as_apps_would() {
    let repository = Repository::default();
    let init = |flags: &[&str]| repository.run(&[&["init", "manifests", "--repo-url", URL], flags].concat());
    init(&[]).success();
    let plain = repository.object("argo-production/app/observability-agent.yaml");
    assert_contains(
        &init(&["--teams"]).success().stdout,
        "Delete argo-production/app/observability-agent.yaml",
    );
    let agent = repository.object("argo-production/teams/apps-observability/observability-agent.yaml");
    let mut expected = plain;
    expected["spec"]["project"] = json!("observability");
    expected["spec"]["syncPolicy"]["automated"]["enabled"] = json!(true);
    assert_eq!(agent, expected);

    let production = repository.0.join("manifests/argo-production");
    let [components, teams] = ["components", "teams"].map(|f| format!("manifests/argo-production/inventory/{f}.yaml"));
    let out = "--out=manifests/argo-production/teams";
    repository
        .run(&[
            "apps",
            "--check",
            "--repo-url",
            URL,
            out,
            "--inventory",
            &components,
            &teams,
        ])
        .success();

    for path in [
        "app/fleetrender.yaml",
        "app/observability-agent.yaml",
        "teams/apps/fleetrender.yaml",
    ] {
        fs::remove_file(production.join(path)).unwrap();
    }
    for flags in [&[][..], &["--teams"]] {
        let output = init(flags);
        assert_contains(&output.success().stdout, "Wrote 0 files");
        assert_lacks(&output.stdout, "Delete");
    }
}

#[test]
fn an_application_cannot_lose_its_identity_to_a_null() {
    for changes in [
        "{metadata: {namespace: null}}",
        "{metadata: null}",
        "{spec: {project: null}}",
        "{kind: null}",
    ] {
        let repository = Repository::default();
        let inventory = format!("parameters: {{web: {{_application: {changes}}}}}");
        repository
            .apps(&[BASE, &inventory], &[])
            .exits(1)
            .says("it follows from the instance");
        assert!(repository.files().is_empty());
    }
}

#[test]
fn an_output_folder_that_argo_cd_would_not_read_is_warned_of() {
    let repository = Repository::default();
    assert_lacks(&repository.apps(&[BASE], &[]).success().stderr, "_apps.path");
    repository
        .run(&["apps", "--inventory=1.yaml", "--repo-url", URL, "--out=deploy"])
        .success()
        .says("_apps.path");
}
