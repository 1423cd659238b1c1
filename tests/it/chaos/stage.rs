//! The two replicas, and how each fault is brought about and mended.

use std::thread::sleep;

use super::faults::{Fault, Round, Step};
use super::person::{self, Person};
use crate::support::{Daemon, Signal, World, eventually, find_program};

/// A host finishes a push whose client has given up. A local `receive-pack` would be ended along with it.
pub fn detach_the_remote(world: &mut World) {
    let url = format!("file://{}", world.remote.url());
    if let Some(setsid) = find_program("setsid") {
        let config = format!(
            "[remote \"{url}\"]\nreceivepack = {} -w git receive-pack\n",
            setsid.display()
        );
        world.write(".gitconfig", &config);
    }
    world.set("git.url", &url);
}

pub struct Stage<'a> {
    world: &'a World,
    replicas: [Daemon; 2],
    is_frozen: [bool; 2],
    pub person: Person<'a>,
}

/// With the cache that its forerunner left, in whatever state.
fn start(world: &World, replica: usize) -> Daemon {
    let daemon = world.replica(&replica.to_string()).daemon();
    daemon.wait_for_log("starting");
    daemon
}

impl<'a> Stage<'a> {
    pub fn new(world: &'a World) -> Self {
        let replicas = [0, 1].map(|replica| start(world, replica));
        replicas.iter().for_each(|replica| drop(replica.address()));
        Self {
            world,
            replicas,
            is_frozen: [false; 2],
            person: Person::new(&world.remote),
        }
    }

    pub fn play(&mut self, round: &Round) {
        for step in &round.steps {
            sleep(step.delay);
            self.inject(step);
        }
        // So that the last fault has its time too.
        sleep(round.steps[0].delay);
        self.before_each_push("true");
        let late = self
            .is_frozen
            .iter()
            .position(|is_frozen| *is_frozen)
            .filter(|_| round.thaws_late);
        (0..2)
            .filter(|replica| Some(*replica) != late)
            .for_each(|replica| self.thaw(replica));
        let tip = self.world.remote.tip();
        let look = || (self.world.remote.tip(), self.world.db.slot());
        eventually("the replicas to publish again", look, |(now, _)| *now != tip);
        late.into_iter().for_each(|replica| self.thaw(replica));
    }

    fn inject(&mut self, step: &Step) {
        let (server, replica) = (
            &self.world.db.server,
            self.leader() ^ usize::from(!step.is_for_the_leader),
        );
        match step.fault {
            Fault::Kill => {
                self.replicas[replica].kill();
                (self.replicas[replica], self.is_frozen[replica]) = (start(self.world, replica), false);
            }
            Fault::Stop => {
                self.thaw(replica);
                self.replicas[replica].stop().success();
                self.replicas[replica] = start(self.world, replica);
            }
            Fault::Freeze => {
                let replica = replica ^ usize::from(self.is_frozen[replica]);
                self.replicas[replica].signal(Signal::STOP);
                self.is_frozen[replica] = true;
            }
            Fault::RestartPostgres => server.restart(),
            Fault::CrashPostgres => {
                server.crash();
                server.start();
            }
            Fault::RefusePushes => self.before_each_push("{ echo 'the branch is protected' >&2; exit 1; }"),
            Fault::DelayPushes => self.before_each_push("sleep 0.4"),
            Fault::PersonPushes => self.person.push_a_note(),
            Fault::PersonEditsOurFile => self.person.edit_a_generated_file(),
        }
    }

    /// The first replica, if neither leads.
    fn leader(&self) -> usize {
        let worker = self.world.db.slot().worker.unwrap_or_default();
        usize::from(worker.ends_with(&format!("/{}", self.replicas[1].pid())))
    }

    /// The person is exempt.
    fn before_each_push(&self, command: &str) {
        let is_exempt = format!("[ \"$(git log -1 --format=%an \"$new\")\" = {} ]", person::NAME);
        self.world
            .remote
            .hook("pre-receive", &format!("read -r _ new _\n{is_exempt} || {command}"));
    }

    /// Also fails if the replica has ended by itself.
    fn thaw(&mut self, replica: usize) {
        self.replicas[replica].signal(Signal::CONT);
        self.is_frozen[replica] = false;
    }

    pub fn stop_replicas(&self) {
        for replica in &self.replicas {
            replica.stop().success();
        }
    }
}
