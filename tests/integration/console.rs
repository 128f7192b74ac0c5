//! The console's routes, and the pipeline graph behind them. `tests/clients/test_console.py` drives its pages.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{PATIENCE, Server, Sql, files_under, repository};
use crate::http_client::Request;

const WEB: &str = "src/server/console/web";
const LOADS: &str = "/console/loads?length=3600000&count=3&origin=0";

struct Console<'a> {
    server: &'a Server,
    token: String,
}

impl<'a> Console<'a> {
    fn sign_in(server: &'a Server, user: &str, password: &str) -> Self {
        let login = json!({ "data": { "LOGIN_NAME": user, "PASSWORD": password } });
        let reply = server.request("POST", "/session/v1/login-request").header("thawdb-console", "1").json(&login).ok();
        Self { server, token: format!("Snowflake Token=\"{}\"", reply["data"]["token"].as_str().unwrap()) }
    }

    fn request(&self, method: &str, path: &str) -> Request {
        self.server.request(method, path).header("authorization", &self.token)
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        data(self.request("GET", path))
    }

    #[track_caller]
    fn run(&self, sql: &str) -> Value {
        data(self.request("POST", "/queries/v1/query-request").json(&json!({ "sqlText": sql })))
    }

    fn node(&self, name: &str) -> Value {
        let graph = self.get("/console/pipeline");
        graph["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name).cloned().unwrap_or_default()
    }
}

#[track_caller]
fn data(request: Request) -> Value {
    let mut reply = request.ok();
    assert_eq!(reply["success"], true, "{reply}");
    reply["data"].take()
}

fn response_head(server: &Server, path: &str) -> String {
    let (mut socket, mut response) = (TcpStream::connect(server.http).unwrap(), String::new());
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut response).unwrap();
    response.split("\r\n\r\n").next().unwrap().to_owned()
}

fn protected() -> Server {
    Server::start_with(|_, command| {
        command.arg("--ephemeral").env("THAWDB_PASSWORD", "secret");
    })
}

/// A pipe that has loaded one file whole, one in part, and failed on a third.
fn with_loads() -> Server {
    let server = Server::start();
    server.connect().run(
        "CREATE TABLE t (n INT); CREATE STAGE s URL = 's3://bucket/'; CREATE STREAM changes ON TABLE t;
         CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO t FROM @s ON_ERROR = CONTINUE",
    );
    for (name, contents) in [("good", "1\n2\n"), ("mixed", "3\nx\n"), ("bad", "y\n")] {
        server.write(&format!("bucket/{name}.csv"), contents);
        server.connect().run("SELECT THAW$SETTLE()");
    }
    server
}

#[test]
fn every_file_of_the_pages_is_embedded() {
    let server = Server::start();
    for file in ["js", "css", "svg", "sql"].into_iter().flat_map(|extension| files_under(WEB, extension)) {
        let path = format!("/console/{}", file.strip_prefix(repository(WEB)).unwrap().display());
        let response = server.request("GET", &path).send();
        assert!(response.status == 200 && response.text == fs::read_to_string(&file).unwrap(), "{path}");
    }
    assert_eq!(server.request("GET", "/console/assets.rs").send().status, 404);
}

#[test]
fn only_the_pages_may_run_in_a_browser() {
    let server = Server::start();
    let page = response_head(&server, "/");
    for rule in ["text/html", "default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for", "nosniff"] {
        assert!(page.contains(rule) && !page.contains("unsafe"), "{page}");
    }
    let console = Console::sign_in(&server, "guest", "");
    let folder = |sql| console.run(sql)["stageInfo"]["location"].as_str().unwrap().to_owned();
    let upload = server.request("PUT", &format!("/{}a.html", folder("PUT file://a.html @~")));
    assert_eq!(upload.body("<html><script>alert(1)</script>").send().status, 200);
    let file = response_head(&server, &format!("/{}a.html", folder("GET @~ file://here")));
    assert!(file.contains("200 OK") && file.contains("sandbox") && file.contains("nosniff"), "{file}");
}

#[test]
fn other_sites_cannot_use_an_open_server() {
    let server = Server::start();
    let console = Console::sign_in(&server, "guest", "");
    for path in ["/", "/console/pipeline", LOADS] {
        console.request("GET", path).header("origin", "http://other.example").expect_refusal(403, "Origin");
        console.request("GET", path).header("host", "other.example").expect_refusal(403, "Host");
    }
}

#[test]
fn all_but_the_pages_needs_a_login() {
    let server = protected();
    assert!(server.request("GET", "/").send().text.contains(r#"data-login="required""#));
    for (method, path) in [("GET", "/console/pipeline"), ("GET", LOADS), ("POST", "/console/split")] {
        assert_eq!(server.request(method, path).ok()["code"], "390111", "{path}");
    }
    let admin = Console::sign_in(&server, "admin", "secret");
    admin.run("CREATE USER jo PASSWORD = 'pass'");
    let jo = Console::sign_in(&server, "jo", "pass");
    assert_eq!(jo.get("/console/pipeline")["nodes"], json!([]));
    for (option, code) in [("MUST_CHANGE_PASSWORD", "390106"), ("DISABLED", "390101")] {
        admin.run(&format!("ALTER USER jo SET {option} = TRUE"));
        for path in ["/console/pipeline", LOADS] {
            assert_eq!(jo.request("GET", path).ok()["code"], code, "{path}");
        }
    }
}

#[test]
fn loads_are_summed_by_period() {
    let server = with_loads();
    let report = Console::sign_in(&server, "guest", "").get(LOADS);
    let periods = report["periods"].as_array().unwrap();
    let sum = |name: &str| periods.iter().map(|period| period[name].as_u64().unwrap()).sum::<u64>();
    assert_eq!(["loaded", "partial", "failed", "rows", "bytes"].map(sum), [1, 1, 1, 3, 10]);
    assert!(periods.len() == 3 && periods.iter().all(|period| period["start"].as_u64().unwrap() % 3_600_000 == 0));
    assert_eq!(report["latest"].as_array().unwrap().len(), 3);
    let faulty = report["faulty"].as_array().unwrap().iter().map(|load| json!([load["file"], load["line"]]));
    assert_eq!(faulty.collect::<Value>(), json!([["bad.csv", 1], ["mixed.csv", 2]]));

    server.connect().run("SELECT THAW$ADVANCE_CLOCK('3 hours')");
    let console = Console::sign_in(&server, "guest", "");
    assert_eq!(console.get(LOADS)["latest"], json!([]));
    for periods in ["length=0&count=1", "length=1&count=0", "length=1&count=1001"] {
        let reply = console.request("GET", &format!("/console/loads?{periods}&origin=0")).ok();
        assert!(reply["message"].as_str().unwrap().contains("from 1 to 1000 periods"), "{reply}");
    }
}

#[test]
fn a_role_learns_only_what_it_is_granted() {
    let server = with_loads();
    let (mut admin, console) = (server.connect(), Console::sign_in(&server, "guest", ""));
    admin.run(
        "CREATE ROLE r; GRANT USAGE ON DATABASE thawdb TO ROLE r; GRANT USAGE ON SCHEMA public TO ROLE r;
         GRANT SELECT ON STREAM changes TO ROLE r",
    );
    console.run("USE ROLE r");
    let stream = console.node("CHANGES");
    assert_eq!(json!([stream["name"], stream["inputs"], stream["backlog"]]), json!(["CHANGES", [], null]));
    assert_eq!([console.node("T"), console.node("P"), console.node("S")], [Value::Null, Value::Null, Value::Null]);
    assert_eq!(console.get(LOADS)["latest"], json!([]));

    admin.run("GRANT SELECT ON TABLE t TO ROLE r; GRANT MONITOR ON PIPE p TO ROLE r");
    assert_eq!(console.node("CHANGES")["backlog"], 3);
    assert_eq!(json!([console.node("P")["failures"], console.node("P")["inputs"]]), json!([2, []]));
    assert_eq!(console.get(LOADS)["latest"].as_array().unwrap().len(), 3);
}

#[test]
fn polling_stays_out_of_the_query_history() {
    let server = Server::start();
    let console = Console::sign_in(&server, "guest", "");
    console.get("/console/pipeline");
    console.get(LOADS);
    let history = "SELECT COUNT(*) FROM TABLE(INFORMATION_SCHEMA.QUERY_HISTORY())";
    assert_eq!(console.run(history)["rowset"], json!([["0"]]));
}

#[test]
fn the_console_gets_values_as_text_and_notices() {
    let server = Server::start();
    let console = Console::sign_in(&server, "guest", "");
    console.run("ALTER SESSION SET DATE_OUTPUT_FORMAT = 'DD.MM.YYYY'");
    let answer = console.run("SELECT '2026-03-01'::DATE, TRUE, {'a': 1}, NULL, 'NULL'");
    assert_eq!(answer["rowset"], json!([["01.03.2026", "true", "{\"a\":1}", null, "NULL"]]));
    let task = console.run("CREATE TASK k SCHEDULE = '1 second' AS SELECT 1");
    assert_eq!(task["notices"].as_array().unwrap().len(), 1, "{task}");
    assert_eq!(console.run("BEGIN")["inTransaction"], true);
}

#[test]
fn a_script_is_split_where_javascript_would_count() {
    let server = Server::start();
    let script = json!("SELECT '😀;'; -- ;\nBEGIN SELECT 1; END;");
    let statements = data(Console::sign_in(&server, "guest", "").request("POST", "/console/split").json(&script));
    assert_eq!(
        statements,
        json!([{ "text": "SELECT '😀;'", "start": 0 }, { "text": "BEGIN SELECT 1; END", "start": 19 }])
    );
}
