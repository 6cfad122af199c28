//! `pmb serve`: the board as web pages, rendered here and refreshed as its files change.

mod evidence;
mod graph;
mod guard;
mod html;
mod item;
mod measures;
mod pages;
mod review;
mod routes;
mod search;
mod site;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::project::Project;
use crate::view::live::Watcher;
use site::Site;

const USUAL_PORT: u16 = 7620;

pub struct Server {
    listener: TcpListener,
    port: u16,
    site: Arc<Site>,
    watcher: Watcher,
}

#[derive(Debug, Serialize)]
pub struct Address {
    pub url: String,
    /// What every request must carry, as `Authorization: Bearer`.
    pub token: String,
    /// The address with the token as its fragment, which a browser keeps to itself.
    pub link: String,
}

impl Server {
    /// Listens on the loopback address, and on no other.
    pub fn bind(project: Project, port: Option<u16>) -> Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = port
            .map_or_else(|| bind(USUAL_PORT).or_else(|_| bind(0)), bind)
            .map_err(cannot_listen)?;
        let (port, watcher) =
            (listener.local_addr().map_err(cannot_listen)?.port(), Watcher::new(&project)?);
        Ok(Self { listener, port, site: Arc::new(Site::new(project)?), watcher })
    }

    pub fn address(&self) -> Address {
        let (url, token) = (format!("http://127.0.0.1:{}/", self.port), self.site.token.clone());
        Address { link: format!("{url}#token={token}"), url, token }
    }

    /// Serves until a signal ends pmb, or the files can no longer be followed.
    pub fn run(self) -> Result<()> {
        let Self { listener, site, mut watcher, .. } = self;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(cannot_listen)?;
        listener.set_nonblocking(true).map_err(cannot_listen)?;
        let listener = runtime
            .block_on(async { tokio::net::TcpListener::from_std(listener) })
            .map_err(cannot_listen)?;
        let router = routes::router(Arc::clone(&site));
        std::thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
        loop {
            if watcher.wait(None)?.is_some_and(|changes| changes.outdate_overview()) {
                site.refresh();
            }
        }
    }
}

fn cannot_listen(cause: std::io::Error) -> Error {
    Error::input("cannot-listen", format!("cannot listen on 127.0.0.1: {cause}"))
        .hint("choose another port with --port; 0 takes any free one")
}
