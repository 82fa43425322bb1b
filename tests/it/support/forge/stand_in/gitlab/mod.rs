//! GitLab's REST API, under `/api/v4`.

mod attachments;
mod issues;
mod merge;
mod quick_actions;
mod shapes;
mod source;

use serde_json::{Map, Value, json};

use super::paging::{Page, with_links};
use super::pull::{PullRecord, Refusal};
use super::{Account, REPOSITORY_ID, Site, listing, sweep};
use crate::support::forge::wire::{Fields, Reply, Request, decode_form};
use crate::support::forge::{Proposal, State};
pub use quick_actions::split_quick_actions;

pub const PATH: &str = "acme/platform/fleet";

pub fn serve(site: &mut Site, request: &Request) -> Reply {
    let Some(route) = request.path().strip_prefix("/api/v4/") else {
        return no_route();
    };
    if let Some(reply) = source::serve(site, request, route) {
        return reply;
    }
    let token = request.header("private-token").or(request.authorization("bearer"));
    let account = match token.map(|token| site.account(token)) {
        Some(Some(account)) => account,
        None if route.starts_with("projects/") => return error(404, "404 Project Not Found"),
        _ => return error(401, "401 Unauthorized"),
    };
    match parameters(request) {
        Some(parameters) => Call { site, request, account, parameters }.route(route),
        None => bad_request("the body is not a JSON object"),
    }
}

/// GitLab reads parameters from the query and from a form or JSON body alike.
fn parameters(request: &Request) -> Option<Fields> {
    let mut parameters = request.query();
    let content_type = request.header("content-type").unwrap_or_default();
    if content_type.starts_with("application/x-www-form-urlencoded") {
        parameters.extend(decode_form(&request.body));
    } else if content_type.starts_with("application/json") && !request.body.is_empty() {
        let fields: Map<String, Value> = serde_json::from_slice(&request.body).ok()?;
        parameters.extend(fields.into_iter().map(|(name, value)| match value {
            Value::String(text) => (name, text),
            Value::Null => (name, String::new()),
            other => (name, other.to_string()),
        }));
    }
    Some(parameters)
}

/// One authenticated request.
struct Call<'a> {
    site: &'a mut Site,
    request: &'a Request,
    account: Account,
    parameters: Fields,
}

impl Call<'_> {
    fn route(&mut self, route: &str) -> Reply {
        let segments: Vec<&str> = route.split('/').collect();
        match (self.request.method.as_str(), &segments[..]) {
            ("GET", ["user"]) => {
                Reply::json(200, &shapes::profile(&self.site.origin, self.account))
            }
            ("GET", ["users"]) => {
                Reply::json(200, &shapes::users(&self.site.origin, self.parameters.get("username")))
            }
            ("GET", ["groups", "acme", "projects"]) if !self.parameters.contains_key("simple") => {
                self.projects()
            }
            ("GET", ["groups", "acme", list @ ("projects" | "issues" | "merge_requests")]) => {
                sweep::in_group(self.site, PATH, self.request, list)
            }
            ("GET", ["projects", id, "merge_requests"])
                if sweep::is_idle(&id.replace("%2F", "/")) =>
            {
                Reply::json(200, &json!([]))
            }
            (_, ["groups", ..]) => error(404, "404 Group Not Found"),
            (method, ["projects", id, rest @ ..]) if is_this_project(id) => {
                self.route_in_project(method, rest)
            }
            (_, ["projects", _] | ["projects", _, "merge_requests", ..]) => {
                error(404, "404 Project Not Found")
            }
            _ => no_route(),
        }
    }

    fn projects(&self) -> Reply {
        let wanted = |name: &str| self.parameters.get(name).map(String::as_str);
        let mut all = listing::all(&shapes::project(&self.site.origin), "path_with_namespace");
        all.retain(|one| {
            (wanted("include_subgroups") == Some("true") || one["path_with_namespace"] != PATH)
                && wanted("archived")
                    .is_none_or(|archived| archived.parse().ok() == one["archived"].as_bool())
                && wanted("topic").is_none_or(|topic| one["topics"][0] == topic)
        });
        listing::page(self.site, self.request, &all, |items| items)
    }

    fn route_in_project(&mut self, method: &str, rest: &[&str]) -> Reply {
        let at = if rest.first() == Some(&"merge_trains") { 2 } else { 1 };
        let iid = rest.get(at).and_then(|text| self.site.repository.known_number(text));
        match (method, rest, iid) {
            ("GET", [], _) => self.project(),
            ("GET", ["issues"], _) => self.list_issues(),
            ("POST", ["issues"], _) => self.open_issue(),
            ("GET" | "PUT", ["issues", iid], _) => self.edit_issue(200, iid),
            ("GET", ["merge_requests"], _) => self.list(),
            ("POST", ["merge_requests"], _) => self.create(),
            ("GET", ["merge_requests", _], Some(iid)) => self.inspect(iid),
            ("PUT", ["merge_requests", _, "merge"], Some(iid)) => self.accept(iid, false),
            ("GET", ["merge_requests", _, "reviewers"], Some(iid)) => self.reviewers(iid),
            ("GET", ["merge_trains", "merge_requests", _], Some(iid)) => self.car(iid),
            ("POST", ["merge_trains", "merge_requests", _], Some(iid)) => self.accept(iid, true),
            ("GET", ["repository", "commits", commit, "statuses"], _) => self.statuses(commit),
            ("GET", ["repository", "commits", commit, "merge_requests"], _) => {
                self.requests_with(commit)
            }
            ("POST", ["merge_requests", _, "cancel_merge_when_pipeline_succeeds"], Some(iid)) => {
                self.cancel(iid)
            }
            ("PUT", ["merge_requests", _], Some(iid)) => self.update(iid),
            ("GET" | "PUT", ["merge_requests", _], None) => error(404, "404 Not found"),
            _ => no_route(),
        }
    }

    fn show(&self, status: u16, iid: u64) -> Reply {
        let pull = self.site.repository.pull(iid);
        Reply::json(status, &shapes::merge_request(&self.site.origin, pull))
    }

    fn list(&self) -> Reply {
        let wanted = |name: &str| self.parameters.get(name).map(String::as_str);
        let state = wanted("state").unwrap_or("all");
        if !["all", "opened", "closed", "merged", "locked"].contains(&state) {
            return bad_request("state does not have a valid value");
        }
        let allows = |name, value: &str| wanted(name).is_none_or(|wanted| wanted == value);
        let mut pulls: Vec<&PullRecord> = self.site.repository.pulls().iter().collect();
        pulls.retain(|pull| {
            (state == "all" || state == shapes::state(pull))
                && allows("source_branch", &pull.head)
                && allows("target_branch", &pull.base)
                && allows("source_project_id", &shapes::source_project(pull).to_string())
                && allows("author_id", &pull.author.id.to_string())
                && allows("author_username", pull.author.login)
        });
        if wanted("order_by") == Some("updated_at") {
            pulls.sort_by_key(|pull| pull.changed);
        }
        if wanted("sort") != Some("asc") {
            pulls.reverse();
        }
        let page = Page::requested(self.site, self.request, 20, pulls.len());
        let mut reply =
            page.reply(pulls.iter().map(|pull| shapes::merge_request(&self.site.origin, pull)));
        for (name, value) in [
            ("x-page", Some(page.number)),
            ("x-per-page", Some(page.size)),
            ("x-prev-page", page.previous()),
            ("x-next-page", page.next()),
            ("x-total", Some(pulls.len())),
            ("x-total-pages", Some(page.last)),
        ] {
            reply = reply.with(name, &value.map(|n| n.to_string()).unwrap_or_default());
        }
        let relations = [
            ("prev", page.previous()),
            ("next", page.next()),
            ("first", Some(1)),
            ("last", Some(page.last)),
        ];
        with_links(reply, self.site, self.request, relations)
    }

    fn create(&mut self) -> Reply {
        let required = ["title", "source_branch", "target_branch"];
        if let Some(name) = required.iter().find(|name| !self.parameters.contains_key(**name)) {
            return bad_request(&format!("{name} is missing"));
        }
        let text = |name: &str| self.parameters.get(name).map_or("", String::as_str);
        let proposal = Proposal {
            head: text("source_branch"),
            base: text("target_branch"),
            title: text("title"),
            body: text("description"),
        };
        match self.site.repository.open(self.account, &proposal) {
            Ok(iid) => self.show(201, iid),
            Err(refusal) => refused(&refusal),
        }
    }

    fn update(&mut self, iid: u64) -> Reply {
        let known = ["title", "description", "state_event", "target_branch"];
        if !known
            .iter()
            .chain(&attachments::PARAMETERS)
            .any(|name| self.parameters.contains_key(*name))
        {
            return bad_request("at least one parameter must be provided");
        }
        let event = self.parameters.get("state_event");
        if event.is_some_and(|event| event != "close" && event != "reopen") {
            return bad_request("state_event does not have a valid value");
        }
        self.attach(iid);
        match self.apply(iid) {
            Ok(()) => self.show(200, iid),
            Err(refusal) => refused(&refusal),
        }
    }

    fn apply(&mut self, iid: u64) -> Result<(), Refusal> {
        let given = |name: &str| self.parameters.get(name).map(String::as_str);
        let repository = &mut self.site.repository;
        if let Some(base) = given("target_branch") {
            repository.retarget(iid, base)?;
        }
        repository.edit(iid, given("title"), given("description"))?;
        match (given("state_event"), repository.pull(iid).state) {
            (Some("close"), _) => repository.close(iid),
            (Some("reopen"), State::Closed) => repository.reopen(iid)?,
            _ => {}
        }
        Ok(())
    }
}

fn is_this_project(id: &str) -> bool {
    id == REPOSITORY_ID.to_string() || id.eq_ignore_ascii_case(&PATH.replace('/', "%2F"))
}

fn error(status: u16, message: impl Into<Value>) -> Reply {
    Reply::json(status, &json!({"message": message.into()}))
}

/// Errors from before a route's own code runs have `error` in place of `message`.
fn bad_request(cause: &str) -> Reply {
    Reply::json(400, &json!({"error": cause}))
}

fn no_route() -> Reply {
    Reply::json(404, &json!({"error": "404 Not Found"}))
}

fn refused(refusal: &Refusal) -> Reply {
    let invalid = |field: &str, cause: &str| error(400, json!({field: [cause]}));
    match refusal {
        Refusal::NoHead | Refusal::CannotReopen => invalid("source_branch", "does not exist"),
        Refusal::NoBase => invalid("target_branch", "does not exist"),
        Refusal::BlankTitle => invalid("title", "can't be blank"),
        Refusal::LongTitle(max) => {
            invalid("title", &format!("is too long (maximum is {max} characters)"))
        }
        Refusal::LongBody(max) => {
            invalid("description", &format!("is too long (maximum is {max} bytes)"))
        }
        Refusal::Duplicate(iid) => {
            let cause = "Another open merge request already exists for this source branch";
            error(409, json!([format!("{cause}: !{iid}")]))
        }
        Refusal::NoCommits => unreachable!("GitLab accepts a merge request without commits"),
    }
}
