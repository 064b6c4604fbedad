//! Which workers a job uses: all that there are, but those that it has found it cannot work with.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cluster::{Member, Roster};
use crate::job::live::JobError;

/// Lets the roster learn of a loss, and workers that start together all join.
const SETTLING: Duration = Duration::from_millis(200);
/// How long a worker is left out that the server reaches but another worker does not.
const SHUNNING: Duration = Duration::from_secs(600);
/// Two failures this close together, with nobody come or gone, will not be the last.
const RECENT: Duration = Duration::from_secs(60);

/// By default, nobody.
#[derive(Clone, Default)]
pub(in crate::job::live) struct Team {
    pub(super) roster: Arc<Roster>,
    /// Processes 1 and up.
    pub(super) members: Vec<Arc<Member>>,
    /// Each by its number, with until when and why.
    shunned: Vec<(u64, Instant, String)>,
    /// The numbers of all workers, when it last chose.
    present: Vec<u64>,
    /// When these very members last failed.
    failed: Option<Instant>,
}

impl Team {
    pub fn of(roster: Arc<Roster>) -> Team {
        let members = roster.members();
        Team { present: numbers(&members), members, roster, ..Team::default() }
    }

    /// Fails once a worker has come or gone.
    pub fn check(&self) -> Result<(), JobError> {
        let cause = || JobError::Regroup { blamed: None, cause: "a worker came or went".into() };
        self.is(&self.wanted()).then_some(()).ok_or_else(cause)
    }

    /// Chooses again, after a computation has ended for `cause`.
    pub fn regroup(&mut self, blamed: Option<&str>, cause: &str) {
        std::thread::sleep(SETTLING);
        // One that has come or gone may have been the cause.
        let present = numbers(&self.roster.members());
        let is_as_before = std::mem::replace(&mut self.present, present) == self.present;
        self.shunned.retain(|(_, until, _)| is_as_before && Instant::now() < *until);
        if self.is(&self.wanted()) && self.failed.is_some_and(|at| at.elapsed() < RECENT) {
            let named = self.members.iter().find(|member| Some(member.title()) == blamed);
            if let Some(member) = named.or(self.members.last()) {
                let note = format!(
                    "{} is left out for 10 minutes, or until the job or a worker starts again: {cause}",
                    member.title()
                );
                self.shunned.push((member.number, Instant::now() + SHUNNING, note));
            }
        }
        let wanted = self.wanted();
        (self.failed, self.members) = (self.is(&wanted).then(Instant::now), wanted);
    }

    /// Why any workers that are there are not used.
    pub fn warnings(&self) -> Vec<String> {
        let present = self.roster.members();
        let shunned = self.shunned.iter();
        let shunned = shunned.filter(|(number, ..)| present.iter().any(|it| it.number == *number));
        shunned.map(|(.., note)| note.clone()).collect()
    }

    fn wanted(&self) -> Vec<Arc<Member>> {
        let is_shunned = |member: &Member| {
            self.shunned
                .iter()
                .any(|(number, until, _)| *number == member.number && Instant::now() < *until)
        };
        self.roster.members().into_iter().filter(|member| !is_shunned(member)).collect()
    }

    fn is(&self, members: &[Arc<Member>]) -> bool {
        numbers(members) == numbers(&self.members)
    }
}

fn numbers(members: &[Arc<Member>]) -> Vec<u64> {
    members.iter().map(|member| member.number).collect()
}
