//! Issues, as both stand-ins store them. They are numbered apart from the pull requests.

use super::{Account, Site, StandIn};
use crate::support::forge::issues::Issue;

const FIRST_NUMBER: u64 = 9001;

impl Site {
    pub(super) fn open_issue(&mut self, author: Account, body: &str) -> u64 {
        let number = FIRST_NUMBER + self.issues.len() as u64;
        self.issues.push((author, Issue { number, is_open: true, body: body.to_owned() }));
        number
    }

    pub(super) fn issue(&mut self, number: &str) -> Option<&mut (Account, Issue)> {
        self.issues.iter_mut().find(|(_, issue)| issue.number.to_string() == number)
    }

    /// The newest comes first.
    pub(super) fn issues_of(&self, login: Option<&String>) -> Vec<(Account, Issue)> {
        let all = self
            .issues
            .iter()
            .rev()
            .filter(|(author, _)| login.is_none_or(|login| login == author.login));
        all.cloned().collect()
    }
}

impl StandIn {
    pub fn issues(&self) -> Vec<Issue> {
        self.site().issues.iter().map(|(_, issue)| issue.clone()).collect()
    }

    pub fn open_issue(&self, body: &str) {
        self.site().open_issue(super::PERSON, body);
    }

    pub fn edit_issue(&self, issue: &Issue) {
        self.site().issue(&issue.number.to_string()).unwrap().1 = issue.clone();
    }
}
