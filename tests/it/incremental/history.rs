//! Random things that happen to a small fleet. Few ids and namespaces, so that they collide.

use std::fs;

use fastrand::Rng;

use super::id;
use crate::support::{World, write_file};

pub const QUERY: &str = "select id as tenant, cluster, batch, state, namespace, problem, revision from apps";
const TENANTS: u32 = 14;
const CONFLICT: &str = "<<<<<<< HEAD\n";

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Insert,
    Update,
    Move,
    Rename,
    Delete,
    Stop,
    MoveMany,
    Clash,
    ClashOfTwoClaims,
    OwnerLeaves,
    UndoClash,
    BadRow,
    SecondRow,
    Mend,
    Approve,
    FullPass,
    PushNote,
    EditValue,
    BotchFile,
    RestoreFiles,
    DeleteFile,
}

const EVENTS: [Event; 26] = {
    use Event::*;
    [
        Insert,
        Insert,
        Insert,
        Update,
        Update,
        Update,
        Move,
        Rename,
        Rename,
        Delete,
        Stop,
        MoveMany,
        Clash,
        Clash,
        ClashOfTwoClaims,
        OwnerLeaves,
        UndoClash,
        BadRow,
        SecondRow,
        Mend,
        Approve,
        FullPass,
        PushNote,
        EditValue,
        BotchFile,
        DeleteFile,
    ]
};

pub struct History<'a> {
    world: &'a World,
    key_type: &'a str,
    random: Rng,
    /// Dealt from a shuffled deck, so that a short history has every event too.
    deck: Vec<Event>,
}

impl<'a> History<'a> {
    pub fn begin(world: &'a World, key_type: &'a str, seed: u64) -> Self {
        world.db.sql(&format!(
            "create table apps (id {key_type}, cluster int, batch int, state text, namespace text, problem text,
                                revision int default 0, note int default 0, number serial);
             insert into apps (id, cluster, batch) select {}, n % 2, n % 3 from generate_series(1, {TENANTS}) n",
            id(key_type, "n")
        ));
        world.run(&["watch", "apps", "--tenant-column", "id"]).success();
        Self {
            world,
            key_type,
            random: Rng::with_seed(seed),
            deck: Vec::new(),
        }
    }

    /// One or two events. A pass always follows, since a column that the source leaves out is written too.
    pub fn step(&mut self) -> Vec<Event> {
        let events = (0..self.random.u8(1..=2)).map(|_| self.play_next()).collect();
        self.update("note = note + 1", 1);
        events
    }

    fn play_next(&mut self) -> Event {
        if self.deck.is_empty() {
            self.deck = EVENTS.to_vec();
            self.random.shuffle(&mut self.deck);
        }
        let event = self.deck.pop().unwrap();
        self.play(event);
        event
    }

    fn play(&mut self, event: Event) {
        let (cluster, batch) = (self.random.u8(..2), self.random.u8(..3));
        let some_id = id(self.key_type, self.random.u32(..3 * TENANTS));
        let (row, other_row) = (self.rows(1), self.rows(1));
        let shared = format!("'shared-{}'", self.random.u8(..2));
        match event {
            Event::Insert => {
                self.sql(&format!("insert into apps (id, cluster, batch) values ({some_id}, {cluster}, {batch})"));
            }
            Event::Update => self.update("revision = revision + 1", 2),
            Event::Move => self.update(&format!("cluster = {cluster}, batch = {batch}"), 1),
            Event::Rename => self.update(&format!("id = {some_id}"), 1),
            Event::Delete => self.sql(&format!("delete from apps where {row}")),
            Event::Stop => self.update("state = case when state is null then 'stopped' end", 2),
            Event::MoveMany => self.update("batch = (batch + 1) % 3", 7),
            Event::Clash => self.sql(&format!(
                "update apps set (cluster, namespace) = (select cluster, coalesce(namespace, 'tenant-' || id) from apps where {other_row})
                 where {row}"
            )),
            Event::ClashOfTwoClaims => self.update(&format!("cluster = {cluster}, namespace = {shared}"), 2),
            // The claimant gets the namespace although no request names it.
            Event::OwnerLeaves => self.sql(
                "delete from apps where id::text in (select substring(reason from 'belongs to ([^;]+)') from fleetrender.holds)",
            ),
            Event::UndoClash => self.sql(
                "update apps set namespace = null where number = (select min(number) from apps where namespace is not null)",
            ),
            Event::BadRow => {
                let faults = ["problem = 'not ready'", "batch = null", "namespace = 'kube-system'"];
                let fault = self.random.choice(faults).unwrap();
                self.update(fault, 1);
            }
            Event::SecondRow => self.sql(&format!(
                "insert into apps (id, cluster, batch, revision) select id, cluster, batch, -1 from apps where {row}"
            )),
            Event::Mend => self.sql(
                "delete from apps a using apps b where a.id = b.id and a.number > b.number;
                 update apps set problem = null, batch = coalesce(batch, 0), namespace = nullif(namespace, 'kube-system')",
            ),
            Event::Approve => {
                let approve = self.world.run(&["approve", "--yes"]);
                assert!(matches!(approve.code, 0 | 3), "{approve:?}");
            }
            Event::FullPass => self.sql("update fleetrender.queue set status = 'pending' where slot = 'helm_render'"),
            Event::PushNote => drop(self.world.remote.push_files(&[("clusters/cluster-0/NOTES.md", &some_id)])),
            Event::EditValue => self.edit(|text| Some(text.replacen("\"live\"", "\"edited\"", 1))),
            Event::BotchFile => {
self.edit(|text| Some(format!("{CONFLICT}{text}")));
// Soon, since every pass is a full one while a file is held.
self.deck.insert(self.deck.len().saturating_sub(2), Event::RestoreFiles);
}
Event::RestoreFiles => {
let files = self.world.remote.files();
let restored = files.iter().map(|(path, text)| (path.as_str(), text.trim_start_matches(CONFLICT)));
self.world.remote.push_files(&restored.collect::<Vec<_>>());
}
            Event::DeleteFile => self.edit(|_| None),
        }
    }

    /// A condition that picks this many rows.
    fn rows(&mut self, count: u32) -> String {
        let salt = self.random.u32(..);
        format!("number in (select number from apps order by md5(number || '-{salt}') limit {count})")
    }

    fn update(&mut self, assignments: &str, count: u32) {
        let rows = self.rows(count);
        self.sql(&format!("update apps set {assignments} where {rows}"));
    }

    fn sql(&self, sql: &str) {
        self.world.db.sql(sql);
    }

    /// A person rewrites or deletes one of the generated files.
    fn edit(&mut self, rewrite: impl FnOnce(&str) -> Option<String>) {
        let mut files = self.world.remote.files();
        files.retain(|path, _| path.ends_with("-values.yaml"));
        let (path, text) = self.random.choice(files).unwrap();
        self.world
            .remote
            .push_edit("Edit by hand", |clone| match rewrite(&text) {
                Some(text) => write_file(&clone.join(path), text),
                None => fs::remove_file(clone.join(path)).unwrap(),
            });
    }
}
