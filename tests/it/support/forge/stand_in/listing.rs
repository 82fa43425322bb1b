//! The repositories of the owner `acme`, as each forge lists them.

use serde_json::{Value, json};

use super::paging::{Page, with_links};
use super::{Site, extended};
use crate::support::forge::wire::{Reply, Request};

const FORK: &str = "acme/experiment";

/// Each with its topic and whether it is archived. Only the first two can be cloned.
fn repositories(own_path: &str) -> [(&str, &str, bool); 5] {
    [
        (own_path, "gitops", false),
        (super::SIBLING, "shared", false),
        ("acme/fleet-2019", "gitops", true),
        ("acme/website", "web", false),
        (FORK, "gitops", false),
    ]
}

/// `shape` is the stand-in's own repository, and `path_field` where that has its path.
pub fn all(shape: &Value, path_field: &str) -> Vec<Value> {
    let one = |(path, topic, archived): (&str, &str, bool)| {
        let name = path.rsplit('/').next();
        let own = json!({"name": name, path_field: path, "topics": [topic], "archived": archived});
        let origin = match path_field {
            _ if path != FORK => json!({}),
            "full_name" => json!({"fork": true}),
            _ => {
                json!({"forked_from_project": {"id": shape["id"]}, "mr_default_target_self": false})
            }
        };
        extended(extended(shape.clone(), own), origin)
    };
    repositories(shape[path_field].as_str().expect("a path")).map(one).into()
}

/// `wrap` makes the body from the items of one page.
pub fn page(site: &Site, request: &Request, all: &[Value], wrap: impl Fn(Value) -> Value) -> Reply {
    let page = Page::requested(site, request, 20, all.len());
    let items = all.iter().skip((page.number - 1) * page.size).take(page.size).cloned();
    let relations = [
        ("prev", page.previous()),
        ("next", page.next()),
        ("first", Some(1)),
        ("last", Some(page.last)),
    ];
    with_links(Reply::json(200, &wrap(items.collect())), site, request, relations)
}
