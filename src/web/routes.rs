//! Addresses, and what answers each.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Form, Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, Sse};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use serde::Deserialize;
use serde_json::json;

use super::site::{Page, Site, Snapshot};
use super::{guard, item, measures, pages, search};
use crate::board::Id;
use crate::error::{Error, Exit, Result};
use crate::{template, view};

type Shared = State<Arc<Site>>;

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Asked {
    pub q: String,
    pub from: String,
    pub to: String,
    pub at: String,
    pub answered: String,
    /// Of a long list, from 1.
    pub page: usize,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Answer {
    id: String,
    text: String,
    /// Which question it answers. Without it, whichever the item asks now.
    asked: Option<String>,
    /// In place of the header.
    token: String,
}

pub fn router(site: Arc<Site>) -> Router {
    let page = |build: fn(&Site, &Snapshot, &Asked) -> Result<Page>| {
        get(move |State(site): Shared, Query(asked): Query<Asked>| {
            respond(site, move |site, now| build(site, now, &asked))
        })
    };
    let asset = |kind: &'static str, file: template::Template| {
        get(async move || ([(header::CONTENT_TYPE, kind)], file.source))
    };
    let item = |State(site): Shared, Path(id): Path<String>, Query(asked): Query<Asked>| {
        respond(site, move |site, now| item::page(site, now, id.parse()?, &asked))
    };
    let nowhere = || {
        Error::input("not-found", "there is no such page")
            .hint("the board and the search are above")
    };
    Router::new()
        .route("/", page(|_, now, _| Ok(pages::board(&now.overview))))
        .route("/inbox", page(|_, now, asked| Ok(pages::inbox(&now.overview, asked))))
        .route(
            "/search",
            page(|site, now, asked| {
                search::page(&site.project, &now.overview, &asked.q, asked.page)
            }),
        )
        .route("/diff", page(|site, now, asked| now.changes(&site.project, asked)))
        .route("/stats", page(|site, now, _| now.stats(&site.project).map(measures::page)))
        .route("/item/{*id}", get(item))
        .route("/events", get(events))
        .fallback(move |State(site): Shared| respond(site, move |_, _| Err(nowhere())))
        .layer(middleware::from_fn_with_state(Arc::clone(&site), guard::require_token))
        // What follows is open, but for the answer, which looks for the token itself.
        .route("/answer", post(answer))
        .route("/pmb.css", asset("text/css; charset=utf-8", template!("web/pmb.css")))
        .route("/pmb.js", asset("text/javascript; charset=utf-8", template!("web/pmb.js")))
        .route("/icon.svg", asset("image/svg+xml", template!("web/icon.svg")))
        .layer(middleware::from_fn(guard::guard))
        .with_state(site)
}

/// Files are read off the thread that serves, so a slow page holds up no other.
async fn blocking(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn respond(
    site: Arc<Site>,
    build: impl FnOnce(&Site, &Snapshot) -> Result<Page> + Send + 'static,
) -> Response {
    blocking(move || {
        let now = site.snapshot();
        let page = now.must_have_board().and_then(|()| build(&site, &now));
        match page.and_then(|page| site.render(&now, page)) {
            Ok(html) => Html(html).into_response(),
            Err(error) => failure(&site, &now, &error),
        }
    })
    .await
}

fn status_of(error: &Error) -> StatusCode {
    match (error.code, error.exit) {
        ("bad-token", _) => StatusCode::FORBIDDEN,
        ("not-found" | "bad-id", _) => StatusCode::NOT_FOUND,
        ("bad-page" | "io" | "git", _) => StatusCode::INTERNAL_SERVER_ERROR,
        ("no-board", _) | (_, Exit::Busy) => StatusCode::SERVICE_UNAVAILABLE,
        (_, Exit::Input) => StatusCode::BAD_REQUEST,
        _ => StatusCode::CONFLICT,
    }
}

fn failure(site: &Site, now: &Snapshot, error: &Error) -> Response {
    let status = status_of(error);
    let title = status.canonical_reason().unwrap_or_default();
    match site.render(now, Page::new("error.html", title, json!({ "error": error }))) {
        Ok(html) => (status, Html(html)).into_response(),
        Err(_) => (status, error.message.clone()).into_response(),
    }
}

/// A refusal is JSON, as on the command line, for the page's script to show beside the draft.
async fn answer(State(site): Shared, headers: HeaderMap, Form(form): Form<Answer>) -> Response {
    blocking(move || match record(&site, &headers, &form) {
        Ok(id) => Redirect::to(&format!("/inbox?answered={id}")).into_response(),
        Err(error) => {
            let kind = [(header::CONTENT_TYPE, "application/json")];
            (status_of(&error), kind, json!({ "error": error }).to_string()).into_response()
        }
    })
    .await
}

fn record(site: &Site, headers: &HeaderMap, form: &Answer) -> Result<Id> {
    if !guard::has_token(headers, &site.token) && !guard::is_token(&form.token, &site.token) {
        return Err(Error::refused("bad-token", "a change needs this server's token")
            .hint("open the link that `pmb serve` printed; each start makes a new token"));
    }
    let (id, text) = (form.id.parse()?, form.text.replace("\r\n", "\n"));
    let answered = view::answer(&site.project, id, form.asked.as_deref(), &text);
    site.refresh();
    answered.map(|()| id)
}

/// The present version at once, and then each new one.
async fn events(State(site): Shared) -> impl IntoResponse {
    let mut versions = site.latest.subscribe();
    versions.mark_changed();
    Sse::new(futures_util::stream::unfold(versions, async |mut versions| {
        versions.changed().await.ok()?;
        let event = Event::default().data(&versions.borrow_and_update().version);
        Some((Ok::<_, Infallible>(event), versions))
    }))
}
