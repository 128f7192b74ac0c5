//! Snowpipe Streaming's documented routes.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use postgres::Client;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{Server, Sql, wait_until};
use crate::http_client::Request;

const SCHEMA: &str = "databases/thawdb/schemas/public";

/// One writer of one channel.
struct Writer {
    server: SocketAddr,
    path: String,
    token: String,
    /// As the channel was when it was opened.
    status: Value,
}

impl Writer {
    fn open(server: &Server, pipe: &str, channel: &str) -> Self {
        let path = format!("{SCHEMA}/pipes/{pipe}/channels/{channel}");
        let reply = server.request("PUT", &format!("/v2/streaming/{path}")).json(&json!({})).ok();
        Self { server: server.http, path, token: token_in(&reply), status: reply["channel_status"].clone() }
    }

    fn request(&self, parameters: &str, rows: impl Into<Vec<u8>>) -> Request {
        let Self { server, path, token, .. } = self;
        Request::to(
            "POST",
            &format!("http://{server}/v2/streaming/data/{path}/rows?continuationToken={token}&{parameters}"),
        )
        .body(rows)
    }

    #[track_caller]
    fn append(&mut self, offset: usize, rows: &str) {
        self.token = token_in(&self.request(&format!("endOffsetToken={offset}"), rows).ok());
    }
}

fn token_in(reply: &Value) -> String {
    reply["next_continuation_token"].as_str().unwrap().to_owned()
}

fn start() -> (Server, Client) {
    let server = Server::start();
    let mut client = server.connect();
    client.run("CREATE TABLE t (n INT, note STRING DEFAULT 'none')");
    (server, client)
}

fn statuses(server: &Server, pipe: &str, names: &[&str]) -> Value {
    let request = server.request("POST", &format!("/v2/streaming/{SCHEMA}/pipes/{pipe}:bulk-channel-status"));
    request.json(&json!({ "channel_names": names })).ok()["channel_statuses"].take()
}

#[test]
fn rows_commit_with_their_offset_and_bad_ones_are_counted() {
    let (server, mut client) = start();
    client.run("CREATE STREAM changes ON TABLE t");
    let mut writer = Writer::open(&server, "t-streaming", "Left");
    assert_eq!(
        (&writer.status["channel_name"], &writer.status["last_committed_offset_token"]),
        (&json!("LEFT"), &Value::Null)
    );
    writer.append(3, "{\"n\": 1, \"NOTE\": \"a\"}\r\n{\"n\": \n{\"n\": \"x\"}\n");
    writer.append(4, "{\"N\": 2, \"extra\": true}\n");
    assert_eq!(client.rows("SELECT n, note, METADATA$ACTION FROM changes ORDER BY n"), ["1 a INSERT", "2 none INSERT"]);

    let found = statuses(&server, "T-STREAMING", &["LEFT", "lEFT", "RIGHT"]);
    assert_eq!(found.as_object().unwrap().keys().collect::<Vec<_>>(), ["LEFT"]);
    let names =
        ["last_committed_offset_token", "rows_parsed", "rows_inserted", "rows_errors", "last_error_offset_upper_bound"];
    assert_eq!(Value::from_iter(names.map(|name| found["LEFT"][name].clone())), json!(["4", 4, 2, 2, "3"]));
    assert!(found["LEFT"]["last_error_message"].as_str().unwrap().contains('x'));

    let columns = r#"SELECT "name", "table_name", "row_sequencer", "offset_token", "parent_name" FROM $1"#;
    for scope in ["", "IN TABLE t", "LIKE 'l%' IN PIPE \"T-STREAMING\""] {
        assert_eq!(client.rows(&format!("SHOW CHANNELS {scope} ->> {columns}")), ["LEFT T 2 4 T-STREAMING"]);
    }
    assert_eq!(client.rows(r#"SHOW PIPES ->> SELECT "name", "owner", "kind" FROM $1"#), ["T-STREAMING NULL STREAMING"]);
    for statement in ["DROP PIPE \"T-STREAMING\"", "ALTER PIPE \"T-STREAMING\" SET PIPE_EXECUTION_PAUSED = TRUE"] {
        assert!(client.error(statement).message().contains("is a default pipe"));
    }
}

#[test]
fn a_token_is_good_once_and_reopening_fences_the_old_writer() {
    const STALE: &str = "STALE_CONTINUATION_TOKEN_SEQUENCER";
    let (server, mut client) = start();
    let mut old = Writer::open(&server, "T-STREAMING", "c");
    let first = || old.request("endOffsetToken=1&requestId=first", "{\"n\": 1}");
    let (reply, repeated) = (first().ok(), first().ok());
    assert_eq!(reply, repeated);
    old.request("endOffsetToken=1&requestId=other", "{\"n\": 99}").expect_refusal(400, STALE);
    old.token = token_in(&reply);

    let mut new = Writer::open(&server, "T-STREAMING", "C");
    assert_eq!(new.status["last_committed_offset_token"], "1");
    old.request("endOffsetToken=2", "{\"n\": 99}").expect_refusal(400, STALE);
    // Offsets are opaque: one that repeats does not keep its rows out.
    new.append(1, "{\"n\": 2}");

    let channel = |method: &str| server.request(method, &format!("/v2/streaming/{}", new.path));
    channel("DELETE").ok();
    channel("DELETE").expect_refusal(404, "ERR_CHANNEL_DOES_NOT_EXIST");
    let reopened = channel("PUT").json(&json!({ "offset_token": "given" })).ok()["channel_status"].take();
    assert_eq!((&reopened["last_committed_offset_token"], &reopened["rows_inserted"]), (&json!("given"), &json!(0)));
    new.request("", "{\"n\": 99}").expect_refusal(400, STALE);
    assert_eq!(client.rows("SELECT n FROM t ORDER BY n"), ["1", "2"]);

    client.run("SELECT THAW$ADVANCE_CLOCK('31 days')");
    assert_eq!(statuses(&server, "T-STREAMING", &["C"]), json!({}));
}

#[test]
fn a_replaced_table_starts_without_offsets() {
    let (server, mut client) = start();
    let mut writer = Writer::open(&server, "T-STREAMING", "c");
    writer.append(1, "{\"n\": 1}");
    client.run("CREATE OR REPLACE TABLE t (n INT)");
    writer.request("", "{\"n\": 2}").expect_refusal(404, "ERR_CHANNEL_DOES_NOT_EXIST");
    assert_eq!(Writer::open(&server, "T-STREAMING", "c").status["last_committed_offset_token"], Value::Null);
}

#[test]
fn a_custom_pipe_transforms_compressed_rows() {
    let (server, mut client) = start();
    client.run("CREATE PIPE p AS COPY INTO t FROM (SELECT $1:id * 10, UPPER($1:who.name) FROM TABLE(DATA_SOURCE(TYPE => 'STREAMING')))");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(br#"{"id": 1, "who": {"name": "gz"}}"#).unwrap();
    let zstd = zstd::encode_all(&br#"{"id": 2, "who": {"name": "zs"}}"#[..], 0).unwrap();
    let mut writer = Writer::open(&server, "p", "c");
    for (encoding, body) in [("gzip", gzip.finish().unwrap()), ("zstd", zstd)] {
        let cut_short = writer.request("", &body[..body.len() - 4]);
        cut_short.header("content-encoding", encoding).expect_refusal(400, &format!("not valid {encoding}"));
        writer.token = token_in(&writer.request("", body).header("content-encoding", encoding).ok());
    }
    let data = |path: &str| server.request("POST", &format!("/v2/streaming/data/{SCHEMA}/{path}"));
    assert_eq!(data("pipes/p/channels/ELASTIC/rows").body("{\"id\": 3}\n").ok(), json!({ "message": "OK" }));
    data("tables/t/rows").body("{\"n\": 4}\n").ok();
    assert_eq!(client.rows("SELECT * FROM t ORDER BY n"), ["4 none", "10 GZ", "20 ZS", "30 NULL"]);
    assert_eq!(statuses(&server, "p", &["ELASTIC"])["ELASTIC"]["rows_inserted"], 1);

    data("tables/t/rows?offsetToken=1").body("{}").expect_refusal(400, "neither continuation nor offset");
    data("tables/nowhere/rows").body("{}").expect_refusal(404, "ERR_TABLE_DOES_NOT_EXIST");
    data("pipes/nowhere/channels/ELASTIC/rows").body("{}").expect_refusal(404, "ERR_PIPE_DOES_NOT_EXIST");
    data("pipes/p/channels/c/rows").body("{}").expect_refusal(400, "continuationToken is required");
    writer.request("", "{}").header("content-encoding", "br").expect_refusal(415, "'br'");
    writer.request("", vec![b' '; 5 << 20]).expect_refusal(413, "4 MB");
    let huge = zstd::encode_all(&vec![b' '; 97 << 20][..], 1).unwrap();
    writer.request("", huge).header("content-encoding", "zstd").expect_refusal(413, "96 MB");
    client.run("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = TRUE");
    writer.request("", "{}").expect_refusal(400, "is paused");
    assert_eq!(client.rows("SELECT COUNT(*) FROM t"), ["4"]);
}

#[test]
fn the_ingest_host_is_this_server() {
    let server = Server::start();
    let hostname = || server.request("GET", "/v2/streaming/hostname");
    assert_eq!(hostname().send().text, server.http.to_string());
    assert_eq!(hostname().header("accept", "application/json").ok(), json!({ "hostname": server.http.to_string() }));
    server.request("POST", "/oauth/token").body("grant_type=password").expect_refusal(400, "grant_type must be");
}

#[test]
fn writers_get_429_while_the_server_holds_its_fill() {
    let (server, mut client) = start();
    let mut writer = Writer::open(&server, "T-STREAMING", "c");
    let head = format!(
        "POST /v2/streaming/data/{SCHEMA}/tables/t/rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n",
        4 << 20
    );
    let unfinished = |_| {
        let mut socket = TcpStream::connect(server.http).unwrap();
        socket.write_all(head.as_bytes()).unwrap();
        socket.write_all(&vec![b' '; (4 << 20) - 1]).unwrap();
        socket
    };
    let probe = || {
        let request = server.request("POST", &format!("/v2/streaming/{SCHEMA}/pipes/t-streaming:bulk-channel-status"));
        request.json(&json!({ "channel_names": ["a name that is long enough"] })).send().status
    };
    let mut held = Vec::new();
    // A probe can take the bytes that the last of them needs, which is then refused. So they start again.
    wait_until("the budget is used up", || {
        held.clear();
        // Together they leave 32 bytes of the 128 MB.
        held.extend((0..32).map(unfinished));
        (0..20).any(|_| {
            thread::sleep(std::time::Duration::from_millis(100));
            probe() == 429
        })
    });
    let row = format!("{{\"n\": 1, \"note\": \"{}\"}}", "x".repeat(100));
    writer.request("", row.as_str()).expect_refusal(429, "TOO_MANY_REQUESTS");
    drop(held);
    wait_until("there is room again", || probe() == 200);
    writer.append(1, &row);
    assert_eq!(client.rows("SELECT COUNT(*) FROM t"), ["1"]);
}

/// Appends the numbers from the channel's offset on, until the server dies. Returns the last acknowledged offset.
fn stream_until_killed(mut writer: Writer, channel: usize, mut offset: usize) -> usize {
    for round in 0..10_000 {
        // Small appends are kept in the metadata file, and larger ones in Parquet.
        let end = offset + if round % 4 == 3 { 1500 } else { 2 };
        let rows: String = (offset..end).map(|n| format!("{{\"n\": {n}, \"note\": \"{channel}\"}}\n")).collect();
        let Some(reply) = writer.request(&format!("endOffsetToken={end}"), rows).try_send() else { break };
        assert_eq!(reply.status, 200, "{}", reply.text);
        (writer.token, offset) = (token_in(&serde_json::from_str(&reply.text).unwrap()), end);
    }
    offset
}

/// Hands a pipe one file after another, until the server dies. Returns how many were acknowledged in all.
fn insert_until_killed(server: SocketAddr, bucket: &std::path::Path, first: usize) -> usize {
    let is_refused = |file: &usize| {
        let name = format!("{file}.csv");
        if !bucket.join(&name).exists() {
            std::fs::write(bucket.join(&name), format!("{file},file\n")).unwrap();
        }
        let request = Request::to("POST", &format!("http://{server}/v1/data/pipes/THAWDB.PUBLIC.FILES/insertFiles"));
        let reply = request.json(&json!({ "files": [{ "path": name }] })).try_send();
        reply.inspect(|reply| assert_eq!(reply.status, 200, "{}", reply.text)).is_none()
    };
    (first..first + 10_000).find(is_refused).unwrap_or(first + 10_000)
}

#[test]
fn kills_lose_no_acknowledged_row_or_file_and_double_none() {
    let (mut server, mut client) = start();
    client.run("CREATE STAGE lake URL = 's3://bucket/'; CREATE PIPE files AS COPY INTO t FROM @lake");
    let summary = |note: &str| {
        format!("SELECT COUNT(*), COUNT(DISTINCT n), COALESCE(MAX(n) + 1, 0) FROM t WHERE note = '{note}'")
    };
    let (mut random, mut offsets, mut files) = (StdRng::seed_from_u64(6), vec![0; 2], 0);
    for _ in 0..6 {
        let resume = |(channel, acknowledged): (usize, usize)| {
            let writer = Writer::open(&server, "T-STREAMING", &format!("c{channel}"));
            let offset =
                writer.status["last_committed_offset_token"].as_str().map_or(0, |token| token.parse().unwrap());
            assert!(offset >= acknowledged, "offset {acknowledged} was acknowledged, but the channel is at {offset}");
            assert_eq!(server.connect().rows(&summary(&channel.to_string())), [format!("{offset} {offset} {offset}")]);
            thread::spawn(move || stream_until_killed(writer, channel, offset))
        };
        let streams: Vec<_> = offsets.into_iter().enumerate().map(resume).collect();
        let (address, bucket) = (server.http, server.folder().join("bucket"));
        let inserting = thread::spawn(move || insert_until_killed(address, &bucket, files));
        let mut client = server.connect();
        wait_until("a file is loaded", || {
            client.rows(&format!("SELECT 1 FROM t WHERE note = 'file' AND n > {files} LIMIT 1")).len() == 1
        });
        // No result is awaited here. The pause chooses the moment of the kill.
        thread::sleep(Duration::from_millis(random.random_range(0..300)));
        server.process.kill();
        offsets = streams.into_iter().map(|stream| stream.join().unwrap()).collect();
        files = inserting.join().unwrap();
        server.restart();

        let loaded = server.connect().rows(&format!("SELECT THAW$SETTLE(); {}", summary("file"))).remove(1);
        // The file whose answer the kill cut off may have been queued.
        assert!(
            [files, files + 1].map(|count| format!("{count} {count} {count}")).contains(&loaded),
            "{loaded} of {files}"
        );
    }
    assert!(offsets.iter().all(|offset| *offset > 0));
}
