//! A GitHub in memory, with the habits of the real one that the emulator lacks.

mod actions;
mod pulls;

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::server::{self, Request, Response};
use super::{Hub, REPO, text};
pub use actions::Run;
pub use pulls::Rules;

/// Sees each of pmb's requests with the means to carry it out, and gives the answer.
type Hook = Box<dyn FnMut(&Request, &mut dyn FnMut() -> Response) -> Response + Send>;
type HeadOf = Box<dyn Fn(&str) -> Option<String> + Send>;
type Merger = Box<dyn Fn(&str, &str) -> String + Send>;

pub struct Fake {
    hub: Hub,
    world: Arc<Mutex<World>>,
}

#[derive(Default)]
pub struct World {
    url: String,
    /// pmb's requests, as `METHOD /path`.
    pub log: Vec<String>,
    hook: Option<Hook>,
    pub repos: HashMap<String, Repo>,
    /// Seconds; each write takes one.
    time: i64,
    /// Whether new issues stay out of the list.
    pub lagging: bool,
    pub no_sub_issues: bool,
    pub no_drafts: bool,
    pub rules: Rules,
    /// Parts of the paths that the token has no permission for, such as `check-runs`.
    pub forbidden: Vec<&'static str>,
    /// The address of each job's log, by the job's id.
    logs: HashMap<u64, String>,
    /// Whether the repository now answers under another address.
    pub renamed: bool,
    /// The commit that a branch is at.
    pub head_of: Option<HeadOf>,
    /// Merges a branch by a method, and gives the new commit.
    pub merger: Option<Merger>,
}

#[derive(Default)]
pub struct Repo {
    /// Pull requests too.
    pub issues: BTreeMap<u64, Value>,
    pub labels: Vec<Value>,
    /// Comments, reviews, check runs and statuses, by their path.
    lists: HashMap<String, Vec<Value>>,
}

impl Deref for Fake {
    type Target = Hub;

    fn deref(&self) -> &Hub {
        &self.hub
    }
}

impl Fake {
    pub fn start() -> Self {
        let world = Arc::new(Mutex::new(World::default()));
        let shared = world.clone();
        let url = server::serve(move |request| {
            let mut world = shared.lock().unwrap();
            if request.headers.contains_key("x-person") {
                return world.answer(request);
            }
            world.log.push(format!("{} {}", request.method, request.path));
            let Some(mut hook) = world.hook.take() else { return world.answer(request) };
            let response = hook(request, &mut || world.answer(request));
            world.hook = Some(hook);
            response
        });
        world.lock().unwrap().url = url.clone();
        Self { hub: Hub { url, repo: REPO.into() }, world }
    }

    /// Also serves over TLS. Gives that address, and the private authority behind it.
    pub fn behind_tls(&self) -> (String, String) {
        let world = self.world.clone();
        server::serve_tls(move |request| world.lock().unwrap().answer(request))
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn hook(
        &self,
        hook: impl FnMut(&Request, &mut dyn FnMut() -> Response) -> Response + Send + 'static,
    ) {
        self.world().hook = Some(Box::new(hook));
    }

    pub fn unhook(&self) {
        self.world().hook = None;
    }

    /// The requests that pmb makes meanwhile.
    pub fn during(&self, act: impl FnOnce()) -> Vec<String> {
        self.world().log.clear();
        act();
        self.world().log.clone()
    }

    /// Every issue, listed yet or not.
    pub fn stored(&self) -> Vec<Value> {
        self.world().repos.entry(REPO.into()).or_default().issues.values().cloned().collect()
    }

    pub fn set(&self, number: &Value, key: &str, value: Value) {
        self.world()
            .repos
            .get_mut(REPO)
            .unwrap()
            .issues
            .get_mut(&number.as_u64().unwrap())
            .unwrap()[key] = value;
    }
}

impl World {
    fn answer(&mut self, request: &Request) -> Response {
        let (login, association) =
            match request.headers.get("authorization").map_or("", String::as_str) {
                "Bearer owner_token" => ("octocat", "OWNER"),
                "Bearer writer_token" => ("writer", "MEMBER"),
                "Bearer reader_token" => ("reader", "MEMBER"),
                other => return Response::error(401, &format!("Bad credentials: {other}")),
            };
        let by =
            json!({"user": {"login": login, "type": "User"}, "author_association": association});
        let parts: Vec<&str> = request.path.split('/').skip(1).collect();
        let (name, rest) = match parts[..] {
            _ if self.forbidden.iter().any(|part| parts.contains(part))
                && !request.headers.contains_key("x-person") =>
            {
                return Response::error(403, "Resource not accessible by personal access token");
            }
            ["graphql"] => return self.graphql(&request.body),
            ["repos", _, _, ..] if self.renamed && !request.headers.contains_key("x-person") => {
                let query: Vec<String> =
                    request.query.iter().map(|(name, value)| format!("{name}={value}")).collect();
                let rest: String = parts[3..].iter().map(|part| format!("/{part}")).collect();
                let query =
                    if query.is_empty() { String::new() } else { format!("?{}", query.join("&")) };
                let status = if request.method == "GET" { 301 } else { 307 };
                return Response::error(status, "Moved")
                    .with("location", format!("{}/repositories/1{rest}{query}", self.url));
            }
            ["repos", "former-owner", "board", ..] => (REPO.to_owned(), &parts[3..]),
            ["repos", owner, name, ..] if name != "hidden" => {
                (format!("{owner}/{name}"), &parts[3..])
            }
            ["repositories", "1", ..] => (REPO.to_owned(), &parts[2..]),
            _ => return Response::error(404, "Not Found"),
        };
        let too_long = |key, limit| text(&request.body[key]).chars().count() > limit;
        if too_long("title", 256) || too_long("body", 65_536) {
            return Response::error(422, "Validation Failed: too long");
        }
        self.time += i64::from(request.method != "GET");
        if rest.is_empty() {
            return Response::ok(json!({"full_name": name, "allow_squash_merge": true}));
        }
        let mut repo = self.repos.remove(&name).unwrap_or_default();
        for pull in repo
            .issues
            .values_mut()
            .filter(|issue| issue["state"] == "open" && issue["head"].is_object())
        {
            if let Some(sha) =
                self.head_of.as_ref().and_then(|head_of| head_of(text(&pull["head"]["ref"])))
            {
                pull["head"]["sha"] = sha.into();
            }
        }
        let response = self.route(&mut repo, request, rest, by);
        self.repos.insert(name, repo);
        response
    }

    fn route(&self, repo: &mut Repo, request: &Request, parts: &[&str], by: Value) -> Response {
        let (body, can_push) = (&request.body, by["user"]["login"] != "reader");
        let number = parts
            .get(1)
            .and_then(|number| number.parse::<u64>().ok())
            .filter(|_| parts[0] != "commits");
        match number.map(|number| repo.issues.get(&number).map(|issue| text(&issue["fate"]))) {
            Some(None) => return Response::error(404, "Not Found"),
            Some(Some("deleted")) => return Response::error(410, "This issue was deleted"),
            Some(Some("transferred")) => {
                return Response::error(301, "Moved")
                    .with("location", format!("{}/repos/a/b/issues/1", self.url));
            }
            _ => {}
        }
        let number = number.unwrap_or(0);
        Response::ok(match (request.method.as_str(), parts) {
            ("GET", ["collaborators", ..]) if !can_push => {
                return Response::error(
                    403,
                    "Must have push access to view collaborator permission.",
                );
            }
            ("GET", ["actions", rest @ ..]) => return self.actions(repo, request, rest),
            ("GET", ["collaborators", login, "permission"]) => {
                json!({"permission": if *login == "reader" { "read" } else { "write" }})
            }
            ("GET", ["labels"]) => return self.page(request, repo.labels.iter().collect()),
            ("POST", ["labels"]) if repo.has_label(&body["name"]) => {
                return Response::error(422, "already_exists");
            }
            ("POST", ["labels"]) if !can_push => return Response::error(404, "Not Found"),
            ("POST", ["labels"]) => {
                repo.labels.push(body.clone());
                body.clone()
            }
            ("GET", [kind @ ("issues" | "pulls")]) => {
                return self.page(request, repo.listed(request, kind));
            }
            ("POST", ["pulls"]) if let Some(refusal) = self.refuses_to_open(body, can_push) => {
                return refusal;
            }
            ("POST", [kind @ ("issues" | "pulls")]) => {
                let number = repo.issues.len() as u64 + 1;
                let new = json!({"number": number, "id": number + 9000, "node_id": number.to_string(), "state": "open",
                    "labels": [], "comments": 0, "hidden": self.lagging, "html_url": format!("{}/{number}", self.url)});
                let mut new = merged(new, &by);
                if *kind == "pulls" {
                    let head = self.head(body);
                    new = merged(
                        new,
                        &json!({"pull_request": {}, "head": head, "draft": body["draft"], "merge_commit_sha": "trial"}),
                    );
                }
                if let Some(parent) =
                    body["parent_issue_id"].as_u64().filter(|_| !self.no_sub_issues)
                {
                    new["parent_issue_url"] = (parent - 9000).to_string().into();
                }
                repo.issues.insert(number, new);
                self.edit(repo, number, body, can_push)
            }
            ("GET", ["issues", _]) => repo.issues[&number].clone(),
            ("GET", ["pulls", _]) => {
                let state = self.rules.mergeable_state(repo, number);
                merged(repo.issues[&number].clone(), &json!({"mergeable_state": state}))
            }
            ("PATCH", ["issues" | "pulls", _]) => self.edit(repo, number, body, can_push),
            ("POST", ["issues", _, "sub_issues"]) if !self.no_sub_issues => {
                let child =
                    repo.issues.get_mut(&(body["sub_issue_id"].as_u64().unwrap() - 9000)).unwrap();
                child["parent_issue_url"] = number.to_string().into();
                child.clone()
            }
            ("PUT", ["pulls", _, "merge"]) => return self.merge(repo, number, body),
            ("GET", [_, _, "comments" | "reviews"]) => {
                return self.page(
                    request,
                    repo.lists.entry(parts.join("/")).or_default().iter().collect(),
                );
            }
            ("GET", ["commits", _, kind]) => {
                let list = repo.lists.entry(parts.join("/")).or_default();
                if *kind == "status" {
                    json!({"state": "pending", "statuses": list})
                } else {
                    json!({"check_runs": list})
                }
            }
            ("POST", ["check-runs"]) => {
                self.add(repo, &format!("commits/{}/check-runs", text(&body["head_sha"])), body)
            }
            ("POST", ["statuses", sha]) => self.add(repo, &format!("commits/{sha}/status"), body),
            ("POST", ["pulls", _, "reviews"]) => {
                let state =
                    if body["event"] == "APPROVE" { "APPROVED" } else { "CHANGES_REQUESTED" };
                let review = self.add(
                    repo,
                    &parts.join("/"),
                    &merged(merged(json!({"state": state}), &by), body),
                );
                for comment in body["comments"].as_array().into_iter().flatten() {
                    let comment = merged(json!({"pull_request_review_id": review["id"]}), comment);
                    self.add(repo, &format!("pulls/{number}/comments"), &comment);
                }
                review
            }
            ("POST", ["issues", _, "comments"]) => {
                let comment = self.add(repo, &parts.join("/"), &merged(by, body));
                repo.issues.get_mut(&number).unwrap()["comments"] =
                    repo.lists[&parts.join("/")].len().into();
                self.edit(repo, number, &Value::Null, false);
                comment
            }
            _ => return Response::error(404, "Not Found"),
        })
    }

    fn add(&self, repo: &mut Repo, path: &str, entry: &Value) -> Value {
        let entry = merged(json!({"id": self.time}), entry);
        repo.lists.entry(path.to_owned()).or_default().push(entry.clone());
        entry
    }

    fn edit(&self, repo: &mut Repo, number: u64, change: &Value, can_push: bool) -> Value {
        let names = change["labels"].as_array().filter(|_| can_push);
        let unknown: Vec<Value> =
            names.into_iter().flatten().filter(|name| !repo.has_label(name)).cloned().collect();
        repo.labels.extend(unknown.iter().map(|name| json!({"name": name})));
        let issue = repo.issues.get_mut(&number).unwrap();
        if let Some(names) = names {
            issue["labels"] = names.iter().map(|name| json!({"name": name})).collect();
        }
        if change["state"].is_string() && change["state"] != issue["state"] {
            issue["state_reason"] = change["state_reason"].clone();
        }
        for key in ["title", "body", "state"].into_iter().filter(|key| change[key].is_string()) {
            issue[key] = change[key].clone();
        }
        issue["updated_at"] =
            Timestamp::from_second(1_800_000_000 + self.time).unwrap().to_string().into();
        issue.clone()
    }

    /// Pages by a cursor, which only the `Link` header gives.
    fn page(&self, request: &Request, all: Vec<&Value>) -> Response {
        let number = |name: &str, default| {
            request.query.get(name).map_or(default, |value| value.parse().unwrap())
        };
        let (from, size) = (number("cursor", 0), number("per_page", 30));
        let response = Response::ok(all.iter().skip(from).take(size).copied().cloned().collect());
        let others = request.query.iter().filter(|(name, _)| *name != "cursor");
        let query: String = others.map(|(name, value)| format!("&{name}={value}")).collect();
        let next =
            format!("<{}{}?cursor={}{query}>; rel=\"next\"", self.url, request.path, from + size);
        if from + size < all.len() { response.with("link", next) } else { response }
    }
}

impl Repo {
    fn has_label(&self, name: &Value) -> bool {
        self.labels.iter().any(|label| text(&label["name"]).eq_ignore_ascii_case(text(name)))
    }

    fn listed(&self, request: &Request, kind: &str) -> Vec<&Value> {
        let query = |name: &str| request.query.get(name).map(String::as_str);
        let shown = self.issues.values().rev().filter(|issue| {
            (issue["hidden"] == false && issue["fate"].is_null())
                && (kind == "issues" || issue["head"].is_object())
                && ["all", text(&issue["state"])].contains(&query("state").unwrap_or("open"))
                && query("since").is_none_or(|since| text(&issue["updated_at"]) >= since)
                && query("head").is_none_or(|head| issue["head"]["label"] == head)
        });
        let mut shown: Vec<&Value> = shown.collect();
        if query("sort") == Some("updated") {
            shown.sort_by_key(|issue| std::cmp::Reverse(text(&issue["updated_at"])));
        }
        shown
    }
}

fn merged(mut object: Value, more: &Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}
