//! The page in Chromium.

use super::add_hostile_tenant;
use crate::guard::fixture::{delete, fleet_with};
use crate::support::{Browser, Daemon, Signal, World, assert_contains};

const PHONE_WIDTH: u32 = 390;

/// None to skip the test.
fn open(daemon: &Daemon, path: &str) -> Option<Browser> {
    let mut browser = Browser::open(&format!("http://{}{path}", daemon.address()))?;
    browser.wait_for_text("#fleet", "Fleet");
    Some(browser)
}

/// Whether all of the element is inside the window.
fn is_in_sight(browser: &mut Browser, selector: &str) -> bool {
    let script = format!(
        "(r => r.height > 0 && r.top >= 0 && r.bottom <= innerHeight && r.left >= 0 && r.right <= innerWidth)
         (document.querySelector({selector:?}).getBoundingClientRect())"
    );
    browser.evaluate(&script) == true
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn it_searches_and_refreshes_itself() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon();
    let Some(mut browser) = Browser::open(&format!("http://{}/", daemon.address())) else {
        return;
    };
    browser.wait_for_text(".banner", "All is well");
    // The style gets past the page's own security policy.
    assert_eq!(
        browser.evaluate("getComputedStyle(document.querySelector('header')).display"),
        "flex"
    );

    browser.evaluate("document.querySelector('input').value = 'acme'; document.querySelector('button').click()");
    browser.wait_for_text("#why", "acme: published as live");

    browser.evaluate("document.querySelector('input').value = 'half typed'");
    add_hostile_tenant(&world);
    browser.wait_for_text("#holds", "<img src=x onerror=alert(1)>`");
    assert_eq!(browser.evaluate("document.title"), "Needs attention · fleetrender");
    assert_eq!(browser.evaluate("document.querySelector('input').value"), "half typed");
    assert_eq!(browser.evaluate("document.images.length"), 0);

    daemon.kill();
    browser.wait_for_text("#offline", "The daemon does not answer");
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn a_refresh_shows_news_and_keeps_the_selection_and_the_sideways_scroll() {
    let world = fleet_with(4, &[("guard.max_disruptions", "0")]);
    let daemon = world.daemon();
    let Some(mut browser) = open(&daemon, "/") else { return };
    let commit = "document.querySelector('#passes code[title]')";
    browser.evaluate(&format!("getSelection().selectAllChildren({commit})"));
    // Through the object model, since the page's policy allows no other style.
    browser.evaluate("document.styleSheets[0].insertRule('#passes table { min-width: 3000px }')");
    browser.evaluate("document.querySelector('#passes').scrollLeft = 200");
    let selected = world.remote.tip().unwrap()[..10].to_owned();
    assert_eq!(browser.evaluate("getSelection().toString()"), selected);

    // A section comes before the selection, and rows above it.
    delete(&world.db, 0..3);
    world.db.add_tenant("newcomer");
    browser.wait_for_text("#holds", "3 tenants would be removed");
    browser.wait_for_text("#passes", "Add newcomer");
    browser.wait_for_text("#headline", "Needs attention");
    world.run(&["pause", "--reason", "to look"]).success();
    browser.wait_for_text("#summary", "to look");
    assert_eq!(browser.evaluate("getSelection().toString()"), selected);
    assert_eq!(browser.evaluate("document.querySelector('#passes').scrollLeft"), 200);

    // What the patches have made is what a new load gives, but for the ages.
    let words = "document.querySelector('main').outerHTML.replace(/<time.*?<\\/time>|just now|\\d+s ago/g, '')";
    let patched = browser.evaluate(words);
    assert_eq!(open(&daemon, "/").unwrap().evaluate(words), patched);
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn a_hung_or_stopped_daemon_changes_the_headline_and_the_title_wherever_one_has_scrolled() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon();
    let Some(mut browser) = open(&daemon, "/") else { return };
    browser.set_size(1000, 300);
    browser.evaluate("scrollTo(0, 10000); getSelection().selectAllChildren(document.querySelector('#fleet h2'))");
    assert!(!is_in_sight(&mut browser, "header"));
    let expect_old = |browser: &mut Browser| {
        browser.wait_for_text("#headline h2", "Out of date");
        assert!(is_in_sight(browser, "#offline"));
        assert_eq!(
            browser.evaluate("document.body.innerText.includes('All is well')"),
            false
        );
        let title = browser.evaluate("document.title").as_str().unwrap().to_owned();
        assert_contains(&title, " s old");
        // The page's own count, which shows that it did not wait for its request to time out.
        let seconds: u32 = title.split(' ').nth(3).unwrap().parse().unwrap();
        assert!(seconds < 20, "{title}");
    };

    daemon.signal(Signal::STOP);
    expect_old(&mut browser);
    daemon.signal(Signal::CONT);
    browser.wait_for_text("#headline", "All is well");
    assert_eq!(browser.evaluate("document.title"), "All is well · fleetrender");
    assert!(!is_in_sight(&mut browser, "#offline"));

    daemon.stop().success();
    expect_old(&mut browser);
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn the_keyboard_keeps_its_place_over_a_refresh_and_reaches_a_batchs_counts() {
    let world = fleet_with(4, &[("guard.max_disruptions", "0")]);
    delete(&world.db, 2..4);
    let daemon = world.daemon();
    let Some(mut browser) = open(&daemon, "/") else { return };
    let tab_to = |browser: &mut Browser, link: &str| {
        for _ in 0..20 {
            browser.press("Tab");
            if browser.evaluate("document.activeElement.getAttribute('href')") == link {
                return;
            }
        }
        panic!("the keyboard does not reach {link}");
    };
    tab_to(&mut browser, "?tenant=t03");

    add_hostile_tenant(&world);
    world.db.add_tenant("t02");
    browser.wait_for_text("#holds", "<img");
    browser.wait_for_text("#holds", "1 tenant would be removed");
    assert_eq!(browser.evaluate("document.activeElement.innerText"), "t03");

    tab_to(&mut browser, "?cluster=cluster-0");
    browser.press("Enter");
    browser.wait_for_text("#cluster", "4 tenants, 1 held");
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn on_a_phone_nothing_is_off_the_screen() {
    let world = World::published(&["acme"]);
    add_long_change(&world);
    world.remote.refuse_pushes(&"unbroken".repeat(30));
    world.db.add_tenant("bolt");
    let daemon = world.daemon();
    for path in ["/?tenant=acme", "/?cluster=cluster-0"] {
        let Some(mut browser) = open(&daemon, path) else { return };
        browser.set_size(PHONE_WIDTH, 800);
        browser.wait_for_text("#passes", "unbroken");
        browser.wait_for_text("#passes", &world.remote.tip().unwrap()[..10]);
        let overflowing = format!(
            "[...document.querySelectorAll('body *')].filter(e => e.getBoundingClientRect().right > {PHONE_WIDTH})
                 .map(e => e.outerHTML).join()"
        );
        assert_eq!(browser.evaluate(&overflowing), "");
    }
}

fn add_long_change(world: &World) {
    let update = "update groudon.tenant_databases set host = repeat('h', 70)";
    crate::history::write_as(world, &"name".repeat(40), update);
    world.render();
}
