//! The files of `web/`, compiled into the binary.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use bytes::Bytes;

/// The pages can reach only this server, cannot be framed, and cannot turn a string into markup or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! embedded {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("web/", $path))),)*] };
}

const FILES: &[(&str, &str)] = embedded![
    "api/account.js",
    "api/feed.js",
    "api/result.js",
    "api/session.js",
    "api/stage.js",
    "graph/canvas.js",
    "graph/card.js",
    "graph/describe.js",
    "graph/details.js",
    "graph/graph.css",
    "graph/layout.js",
    "graph/panels.js",
    "graph/view.js",
    "graph/viewport.js",
    "icon.svg",
    "lib/csv.js",
    "lib/dom.js",
    "lib/format.js",
    "lib/icons.js",
    "lib/route.js",
    "lib/sql.js",
    "loads/chart.js",
    "loads/errors.js",
    "loads/loads.css",
    "loads/view.js",
    "main.js",
    "parts/grid.js",
    "parts/highlight.js",
    "parts/login.js",
    "parts/parts.css",
    "parts/shell.css",
    "parts/shell.js",
    "parts/theme.js",
    "parts/widgets.js",
    "sample.sql",
    "stages/folder.js",
    "stages/stages.css",
    "stages/uploads.js",
    "stages/view.js",
    "theme.css",
    "worksheet/editor.js",
    "worksheet/objects.js",
    "worksheet/results.js",
    "worksheet/view.js",
    "worksheet/worksheet.css",
];

/// They hold no data, so they need no login.
pub(super) fn routes<S: Clone + Send + Sync + 'static>(is_open: bool) -> Router<S> {
    let page = include_str!("web/index.html").replace("{login}", if is_open { "optional" } else { "required" });
    FILES.iter().fold(Router::new().route("/", serve("index.html", page.into())), |routes, (path, text)| {
        routes.route(&format!("/console/{path}"), serve(path, Bytes::from_static(text.as_bytes())))
    })
}

fn serve<S: Clone + Send + Sync + 'static>(path: &str, body: Bytes) -> MethodRouter<S> {
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, POLICY),
        // Another version of the server may listen here tomorrow.
        (CACHE_CONTROL, "no-cache"),
        (REFERRER_POLICY, "same-origin"),
    ];
    get(move || std::future::ready((headers.clone(), body.clone()).into_response()))
}
