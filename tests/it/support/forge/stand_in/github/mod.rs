//! GitHub's API, at the root as on github.com and under `/api` as on Enterprise Server.

mod app;
mod attachments;
mod issues;
mod log;
mod merge;
mod objects;
mod shapes;
mod source;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::paging::{Page, with_links};
use super::pull::{PullRecord, Refusal};
use super::{Account, Site, listing, sweep};
use crate::support::forge::wire::{Reply, Request};
use crate::support::forge::{Proposal, State};
pub use app::App;
use shapes::Shapes;

pub const PATH: &str = "acme/fleet";
const OWNER: &str = "acme";
const DOCUMENTATION: &str = "https://docs.github.com/rest";

pub fn serve(site: &mut Site, request: &Request) -> Reply {
    let path = request.path();
    if request.method == "POST" && matches!(path, "/graphql" | "/api/graphql") {
        return match authenticate(site, request) {
            Ok(account) => {
                let reply = graphql(site, account, request);
                log::record("/graphql", request, &reply);
                reply
            }
            Err(denied) => *denied,
        };
    }
    // The web site's, and no part of the API.
    if path.contains("/releases/download/") {
        return Reply::new(404, "Not Found");
    }
    let route = path.strip_prefix("/api/v3").unwrap_or(path);
    let shapes = Shapes::new(&site.origin, &path[..path.len() - route.len()]);
    let early = source::serve(site, &shapes, request, route);
    let early = early.or_else(|| site.app.serve(&site.origin, request, route));
    let reply = match (early, authenticate(site, request)) {
        (Some(reply), _) => reply,
        (None, Ok(account)) => Call { site, request, account, shapes }.route(route),
        (None, Err(denied)) => *denied,
    };
    log::record(route, request, &reply);
    reply
}

fn authenticate(site: &Site, request: &Request) -> Result<Account, Box<Reply>> {
    let token = request.authorization("bearer").or(request.authorization("token"));
    let denied = match token.map(|token| site.account(token)) {
        _ if request.header("user-agent").is_none() => {
            error(403, "A User-Agent header is required")
        }
        Some(Some(account)) => return Ok(account),
        Some(None) => error(401, "Bad credentials"),
        None if request.path().contains("/repos/") => error(404, "Not Found"),
        None => error(401, "Requires authentication"),
    };
    Err(Box::new(denied))
}

/// Knows what merging and a sweep need, and one more query: `viewer`, with any of `login` and `databaseId`.
fn graphql(site: &mut Site, account: Account, request: &Request) -> Reply {
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    if let Some(reply) = merge::graphql(site, &body) {
        return reply;
    }
    let query = body["query"].as_str().unwrap_or_default();
    if let Some(reply) = sweep::graphql(site, PATH, query) {
        return reply;
    }
    static SELECTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(?:query\s*\w*\s*)?\{\s*viewer\s*\{([\w\s,]+)\}\s*\}\s*$")
            .expect("a regex")
    });
    let known = json!({"login": account.login, "databaseId": account.id});
    let viewer: Option<Value> = SELECTION.captures(query).and_then(|found| {
        let fields = found[1].replace(',', " ");
        fields.split_whitespace().map(|field| Some((field, known.get(field)?.clone()))).collect()
    });
    let answer = match viewer {
        Some(viewer) => json!({"data": {"viewer": viewer}}),
        None => json!({"errors": [{"message": format!("the stand-in cannot answer {query:?}")}]}),
    };
    Reply::json(200, &answer)
}

/// One authenticated REST request.
struct Call<'a> {
    site: &'a mut Site,
    request: &'a Request,
    account: Account,
    shapes: Shapes,
}

impl Call<'_> {
    fn route(&mut self, route: &str) -> Reply {
        let segments: Vec<&str> = route.split('/').skip(1).collect();
        match (self.request.method.as_str(), &segments[..]) {
            ("GET", ["user"]) if self.account.is_app() => {
                error(403, "Resource not accessible by integration")
            }
            ("GET", ["user"]) => Reply::json(200, &self.shapes.profile(self.account)),
            ("GET", ["orgs", OWNER, "repos"]) => {
                let all = listing::all(&self.shapes.full_repository(), "full_name");
                listing::page(self.site, self.request, &all, |items| items)
            }
            ("GET", ["installation", "repositories"]) if self.account.is_app() => {
                let mut all = listing::all(&self.shapes.full_repository(), "full_name");
                all.retain(|one| {
                    self.site.app.repositories.iter().any(|name| one["name"] == *name)
                });
                let wrap = |items| json!({"total_count": all.len(), "repositories": items});
                listing::page(self.site, self.request, &all, wrap)
            }
            ("GET", ["repos", owner, name, "pulls"])
                if sweep::is_idle(&format!("{owner}/{name}")) =>
            {
                Reply::json(200, &json!([]))
            }
            (method, ["repos", owner, name, rest @ ..])
                if format!("{owner}/{name}").eq_ignore_ascii_case(PATH) =>
            {
                self.route_in_repository(method, rest)
            }
            _ => error(404, "Not Found"),
        }
    }

    fn route_in_repository(&mut self, method: &str, rest: &[&str]) -> Reply {
        let number = rest.get(1).and_then(|text| self.site.repository.known_number(text));
        match (method, rest, number) {
            ("POST", ["git", "blobs"], _) => self.with_body(Self::make_blob),
            ("POST", ["git", "trees"], _) => self.with_body(Self::make_tree),
            ("POST", ["git", "commits"], _) => self.with_body(Self::make_commit),
            ("GET", [], _) => Reply::json(200, &self.shapes.full_repository()),
            ("GET", ["issues"], _) => self.list_issues(),
            ("POST", ["issues"], _) => self.with_body(Self::open_issue),
            ("GET", ["issues", number], _) => self.edit_issue(200, number, &Value::Null),
            ("PATCH", ["issues", number], _) => {
                self.with_body(|call, fields| call.edit_issue(200, number, fields))
            }
            ("GET", ["pulls"], _) => self.list(),
            ("POST", ["pulls"], _) => self.with_body(Self::create),
            ("GET", ["pulls", _], Some(number)) => self.show(200, number),
            ("GET", ["rules", "branches", _], _) => self.rules(),
            ("GET", ["commits", commit, "pulls"], _) => self.pulls_with(commit),
            ("GET", ["commits", commit, list @ ("check-runs" | "check-suites" | "status")], _) => {
                self.checks(commit, list)
            }
            ("PUT", ["pulls", _, "merge"], Some(number)) => {
                self.with_body(|call, fields| call.merge(number, fields))
            }
            ("PATCH", ["pulls", _], Some(number)) => {
                self.with_body(|call, fields| call.update(number, fields))
            }
            ("POST", ["issues", _, "labels"], Some(number)) => {
                self.with_body(|call, fields| call.label(number, fields))
            }
            ("POST", ["issues", _, "assignees"], Some(number)) => {
                self.with_body(|call, fields| call.assign(number, fields))
            }
            ("POST", ["pulls", _, "requested_reviewers"], Some(number)) => {
                self.with_body(|call, fields| call.request_reviews(number, fields))
            }
            _ => error(404, "Not Found"),
        }
    }

    fn with_body(&mut self, handle: impl FnOnce(&mut Self, &Value) -> Reply) -> Reply {
        match serde_json::from_slice(&self.request.body) {
            Ok(fields @ Value::Object(_)) => handle(self, &fields),
            _ => error(400, "Problems parsing JSON"),
        }
    }

    fn show(&self, status: u16, number: u64) -> Reply {
        Reply::json(status, &self.shapes.full_pull(self.site.repository.pull(number)))
    }

    fn list(&self) -> Reply {
        let query = self.request.query();
        let wanted = |name: &str| query.get(name).map(String::as_str);
        let state = wanted("state").unwrap_or("open");
        // A head without `OWNER:` filters nothing.
        let head = wanted("head").and_then(|head| head.split_once(':'));
        let is_head = |pull: &PullRecord, (owner, branch): (&str, &str)| {
            owner.eq_ignore_ascii_case(shapes::head_owner(pull).login) && branch == pull.head
        };
        let mut pulls: Vec<&PullRecord> = self.site.repository.pulls().iter().collect();
        pulls.retain(|pull| {
            (state == "all" || state == shapes::state(pull))
                && head.is_none_or(|head| is_head(pull, head))
                && wanted("base").is_none_or(|base| base == pull.base)
        });
        if wanted("sort") == Some("updated") {
            pulls.sort_by_key(|pull| pull.changed);
        }
        if wanted("direction") != Some("asc") {
            pulls.reverse();
        }
        let page = Page::requested(self.site, self.request, 30, pulls.len());
        let reply = page.reply(pulls.iter().map(|pull| self.shapes.pull(pull)));
        let relations = [
            ("prev", page.previous()),
            ("next", page.next()),
            ("last", page.next().and(Some(page.last))),
            ("first", page.previous().and(Some(1))),
        ];
        with_links(reply, self.site, self.request, relations)
    }

    fn create(&mut self, fields: &Value) -> Reply {
        let text = |name: &str| fields[name].as_str().unwrap_or_default();
        let own_prefix = format!("{OWNER}:");
        let proposal = Proposal {
            head: text("head").strip_prefix(&own_prefix).unwrap_or(text("head")),
            base: text("base"),
            title: text("title"),
            body: text("body"),
        };
        let draft = fields["draft"] == true;
        if draft && !self.site.has_drafts {
            return error(422, "Draft pull requests are not supported in this repository.");
        }
        match self.site.repository.open(self.account, &proposal) {
            Ok(number) => {
                self.site.repository.pull_mut(number).attached.draft = draft;
                self.show(201, number)
            }
            Err(refusal) => refused(&refusal, proposal.head, proposal.base),
        }
    }

    fn update(&mut self, number: u64, fields: &Value) -> Reply {
        let updated = self.apply(number, fields);
        let pull = self.site.repository.pull(number);
        match updated {
            Ok(()) => self.show(200, number),
            Err(refusal) => refused(&refusal, &pull.head, &pull.base),
        }
    }

    fn apply(&mut self, number: u64, fields: &Value) -> Result<(), Refusal> {
        let repository = &mut self.site.repository;
        if fields["state"] == "open" && repository.pull(number).state != State::Open {
            repository.reopen(number)?;
        }
        if let Some(base) = fields["base"].as_str() {
            repository.retarget(number, base)?;
        }
        repository.edit(number, fields["title"].as_str(), fields["body"].as_str())?;
        if fields["state"] == "closed" {
            repository.close(number);
        }
        Ok(())
    }
}

fn error(status: u16, message: &str) -> Reply {
    let body = json!({"message": message, "documentation_url": DOCUMENTATION, "status": status.to_string()});
    Reply::json(status, &body)
}

fn refused(refusal: &Refusal, head: &str, base: &str) -> Reply {
    let field =
        |field: &str, code: &str| json!({"resource": "PullRequest", "field": field, "code": code});
    let custom =
        |message: String| json!({"resource": "PullRequest", "code": "custom", "message": message});
    let too_long = |name: &str, max: &usize| {
        custom(format!("{name} is too long (maximum is {max} characters)"))
    };
    let cause = match refusal {
        Refusal::NoHead => field("head", "invalid"),
        Refusal::NoBase => field("base", "invalid"),
        Refusal::BlankTitle => field("title", "missing_field"),
        Refusal::NoCommits => custom(format!("No commits between {base} and {head}")),
        Refusal::Duplicate(_) => {
            custom(format!("A pull request already exists for {OWNER}:{head}."))
        }
        Refusal::LongTitle(max) => too_long("title", max),
        Refusal::LongBody(max) => too_long("body", max),
        Refusal::CannotReopen => custom("state cannot be changed.".to_owned()),
    };
    let body = json!({
        "message": "Validation Failed",
        "errors": [cause],
        "documentation_url": DOCUMENTATION,
        "status": "422",
    });
    Reply::json(422, &body)
}
