//! Passwords, TLS and the limits on connections.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pgwire::messages::startup::Startup;
use postgres::{Client, NoTls};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::harness::{FREE_PORTS, PATIENCE, Server, Sql, cells, thawdb, wait_until};
use crate::raw_client::RawClient;

const PASSWORD: &str = "correct horse";
const WRONG_PASSWORD: &str = "28P01 Incorrect username or password was specified.";
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

fn protected(flags: &[&str]) -> Server {
    Server::start_with(|_, command| {
        command.args(["--data", "data", "--test-clock"]).args(flags).env("THAWDB_PASSWORD", PASSWORD);
    })
}

fn log_in(server: &Server, user: &str, password: &str) -> Client {
    server.config().user(user).password(password).connect(NoTls).unwrap()
}

fn refusal(server: &Server, user: &str, password: &str) -> String {
    let error = server.config().user(user).password(password).connect(NoTls).err().expect("a refusal");
    let error = error.as_db_error().expect("an error from the server");
    format!("{} {}", error.code().code(), error.message())
}

#[test]
fn every_refusal_looks_the_same() {
    let server = protected(&[]);
    log_in(&server, "admin", PASSWORD).run(
        "CREATE USER jo PASSWORD = 'one'; CREATE USER keyless; CREATE USER off PASSWORD = 'one' DISABLED = TRUE;
         CREATE USER robot PASSWORD = 'one' TYPE = SERVICE; CREATE USER locked PASSWORD = 'one' MINS_TO_UNLOCK = 5",
    );
    assert_eq!(refusal(&server, "jo", "two"), WRONG_PASSWORD);
    for user in ["nobody", "keyless", "off", "robot", "locked"] {
        assert_eq!(refusal(&server, user, "one"), WRONG_PASSWORD, "{user}");
    }
    assert_eq!(log_in(&server, "Jo", "one").rows("SELECT CURRENT_USER(), CURRENT_ROLE()"), ["JO PUBLIC"]);
}

#[test]
fn a_user_who_is_disabled_can_no_longer_move_files() {
    let server = protected(&[]);
    let mut admin = log_in(&server, "admin", PASSWORD);
    admin.run("CREATE USER jo PASSWORD = 'one'");
    let (mut jo, upload) = (log_in(&server, "jo", "one"), r#"COPY "@~/a.csv" FROM STDIN"#);
    jo.copy_in(upload).unwrap().finish().unwrap();
    admin.run("ALTER USER jo SET DISABLED = TRUE");
    assert!(jo.error(upload).message().contains("User access disabled"));
}

#[test]
fn failed_logins_are_slowed() {
    let (server, start) = (protected(&[]), Instant::now());
    for _ in 0..3 {
        assert_eq!(refusal(&server, "admin", "guess"), WRONG_PASSWORD);
    }
    assert!(start.elapsed() >= Duration::from_millis(250 + 500 + 1000));
    assert_eq!(log_in(&server, "admin", PASSWORD).rows("SELECT CURRENT_ROLE()"), ["ACCOUNTADMIN"]);
}

#[test]
fn an_open_server_checks_the_users_that_it_has() {
    let server = Server::start();
    server.connect().run("CREATE USER jo PASSWORD = 'ünï\u{a0}cödé' LOGIN_NAME = 'jo@example.com'; CREATE USER sam");
    assert_eq!(refusal(&server, "jo@example.com", "other"), WRONG_PASSWORD);
    let who = "SELECT CURRENT_USER(), CURRENT_ROLE()";
    assert_eq!(log_in(&server, "JO@example.com", "ünï\u{a0}cödé").rows(who), ["JO PUBLIC"]);
    assert_eq!(log_in(&server, "sam", "").rows(who), ["SAM PUBLIC"]);
    assert_eq!(log_in(&server, "anyone", "").rows(who), ["ANYONE ACCOUNTADMIN"]);
}

#[test]
fn a_session_starts_from_its_users_defaults() {
    let mut server = protected(&[]);
    log_in(&server, "admin", PASSWORD).run(
        "CREATE ROLE analyst; CREATE DATABASE shop; CREATE SCHEMA sales; CREATE DATABASE hidden;
         GRANT USAGE ON DATABASE shop TO analyst; GRANT USAGE ON WAREHOUSE compute_wh TO analyst;
         ALTER ACCOUNT SET TIMEZONE = 'Asia/Tokyo' WEEK_START = 7;
         CREATE USER jo PASSWORD = 'one' DEFAULT_ROLE = analyst DEFAULT_WAREHOUSE = compute_wh
           DEFAULT_NAMESPACE = shop.sales TIMEZONE = 'UTC';
         GRANT ROLE analyst TO USER jo",
    );
    server.restart();
    let mut jo = log_in(&server, "jo", "one");
    let context = "SELECT CURRENT_ROLE(), CURRENT_WAREHOUSE(), CURRENT_DATABASE(), CURRENT_SCHEMA()";
    assert_eq!(jo.rows(context), ["ANALYST COMPUTE_WH SHOP SALES"]);
    let parameters = r#"SHOW PARAMETERS ->> SELECT "value" FROM $1 WHERE "key" IN ('TIMEZONE', 'WEEK_START')"#;
    assert_eq!(jo.rows(parameters), ["UTC", "7"]);
    assert!(jo.error("USE ROLE sysadmin").message().contains("not assigned to the executing user"));

    let mut config = server.config();
    config.user("jo").password("one");
    assert_eq!(
        config.clone().options("-c role=public").connect(NoTls).unwrap().rows("SELECT CURRENT_ROLE()"),
        ["PUBLIC"]
    );
    let state = |config: &postgres::Config| config.connect(NoTls).err().unwrap().code().unwrap().code().to_owned();
    assert_eq!(state(config.clone().options("-c role=sysadmin")), "42501");
    assert_eq!(state(config.clone().dbname("hidden")), "3D000");
}

#[test]
fn changes_to_a_user_reach_its_open_sessions() {
    let server = protected(&[]);
    let mut admin = log_in(&server, "admin", PASSWORD);
    admin.run(
        "CREATE TABLE t AS SELECT 1 AS n; GRANT SELECT ON t TO sysadmin;
         CREATE USER jo PASSWORD = 'one' DEFAULT_ROLE = sysadmin MUST_CHANGE_PASSWORD = TRUE;
         GRANT ROLE sysadmin TO USER jo",
    );
    let mut jo = log_in(&server, "jo", "one");
    assert_eq!(jo.error("SELECT * FROM t").message(), "Specified password has expired.");
    jo.run("ALTER USER jo SET PASSWORD = 'two'");
    assert_eq!(log_in(&server, "jo", "two").rows("SELECT * FROM t"), ["1"]);
    assert_eq!(jo.error("ALTER USER jo SET DAYS_TO_EXPIRY = 9").code().code(), "42501");

    admin.run("REVOKE ROLE sysadmin FROM USER jo");
    assert!(jo.error("SELECT * FROM t").message().contains("does not exist or not authorized"));
    assert_eq!(jo.error("CREATE DATABASE mine").code().code(), "42501");
    admin.run("CREATE OR REPLACE USER jo PASSWORD = 'two'");
    assert!(jo.error("SELECT 1").message().starts_with("User access disabled"));
}

#[test]
fn the_test_clock_expires_no_user() {
    let server = protected(&[]);
    let setup = "CREATE USER jo PASSWORD = 'one' DAYS_TO_EXPIRY = 1; SELECT THAW$ADVANCE_CLOCK('2 days')";
    log_in(&server, "admin", PASSWORD).run(setup);
    assert_eq!(log_in(&server, "jo", "one").rows("SELECT 1"), ["1"]);
}

#[test]
fn passwords_are_kept_nowhere() {
    let server = protected(&[]);
    let mut admin = log_in(&server, "admin", PASSWORD);
    admin.run("CREATE USER jo PASSWORD = 'hunter1'; ALTER USER jo SET PASSWORD = $$hunter2$$");
    admin.run("SET user_password = 'hunter3'; ALTER USER jo SET PASSWORD = $user_password");
    for mistake in ["ALTER USER jo SET PASSWORD 'hunter4'", "ALTER USER jo SET PASSWORD = hunter5"] {
        admin.error(mistake);
    }
    refusal(&server, "hunter6", "hunter7");
    let history = admin.rows("SELECT query_text, error_message FROM TABLE(information_schema.query_history())");
    assert_eq!(history.len(), 6);
    let files = fs::read_dir(server.folder().join("data")).unwrap().filter_map(|it| fs::read(it.unwrap().path()).ok());
    let stored = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    for text in history.into_iter().chain(admin.rows("DESC USER jo")).chain([server.log()]).chain(stored) {
        assert!(!text.to_lowercase().contains("hunter") && !text.contains(PASSWORD), "{text:.200}");
    }
}

#[test]
fn server_files_are_for_administrators() {
    let server = Server::start_with(|folder, command| {
        fs::write(folder.join("password"), format!("{PASSWORD}\n")).unwrap();
        command.args(["--data", "data", "--password-file", "password", "--files", "."]);
    });
    server.write("rows.csv", "1\n");
    let mut admin = log_in(&server, "admin", PASSWORD);
    admin.run("CREATE USER jo PASSWORD = 'one' DEFAULT_ROLE = sysadmin; GRANT ROLE sysadmin TO USER jo");
    admin.run("USE ROLE sysadmin; CREATE STAGE tray; PUT file://rows.csv @tray");
    assert_eq!(admin.error("PUT file://password @tray").code().code(), "42501");
    for statement in ["PUT file://rows.csv @tray", "GET @tray file://."] {
        assert_eq!(log_in(&server, "jo", "one").error(statement).code().code(), "42501");
    }

    let without_folders = protected(&[]);
    without_folders.write("rows.csv", "1\n");
    assert_eq!(log_in(&without_folders, "admin", PASSWORD).error("PUT file://rows.csv @~").code().code(), "42501");
}

#[test]
fn a_malformed_proof_closes_only_its_connection() {
    let server = protected(&[]);
    let sasl = |body: &[u8]| [b"p", &(body.len() as u32 + 4).to_be_bytes()[..], body].concat();
    let messages =
        [sasl(b""), sasl(b"PLAIN\0\0\0\0\0"), sasl(b"SCRAM-SHA-256\0\0\0\0\x03p=x"), b"Q\0\0\0\x05\0".to_vec()];
    for message in messages {
        let (mut client, mut startup) = (RawClient::open(&server), Startup::new());
        startup.parameters.insert("user".into(), "admin".into());
        assert_eq!(client.send(startup).reply(), "Authentication");
        assert_eq!(client.send_bytes(&message).replies(), ["FATAL 08P01", "closed"]);
    }
    assert_eq!(log_in(&server, "admin", PASSWORD).rows("SELECT 1"), ["1"]);
}

#[test]
fn connections_and_the_time_to_log_in_are_limited() {
    let server = Server::start_with(|_, command| {
        command.args(["--ephemeral", "--max-connections", "1", "--login-timeout", "2"]);
    });
    let mut first = server.connect();
    assert_eq!(RawClient::open(&server).start(&[("user", "postgres")]), ["FATAL 53300", "closed"]);
    let silent = [server.postgres, server.http].map(|address| TcpStream::connect(address).unwrap());
    for mut socket in silent {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    }
    assert_eq!(first.rows("SELECT 1"), ["1"]);
    drop(first);
    wait_until("its place is free", || server.config().connect(NoTls).is_ok());
}

/// A protected server with a certificate for `localhost`, and a connector that trusts only that.
#[expect(deprecated, reason = "as in the server")]
fn with_tls() -> (Server, TlsConnector) {
    let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let server = Server::start_with(|folder, command| {
        fs::write(folder.join("cert.pem"), issued.cert.pem()).unwrap();
        fs::write(folder.join("key.pem"), issued.signing_key.serialize_pem()).unwrap();
        command
            .args(["--ephemeral", "--tls-cert", "cert.pem", "--tls-key", "key.pem"])
            .env("THAWDB_PASSWORD", PASSWORD);
    });
    let mut roots = RootCertStore::empty();
    roots.add(issued.cert.der().clone()).unwrap();
    (server, Arc::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth()).into())
}

async fn socket(address: SocketAddr) -> tokio::net::TcpStream {
    tokio::net::TcpStream::connect(address).await.unwrap()
}

#[tokio::test]
async fn both_ports_speak_tls() {
    let (server, connector) = with_tls();
    let mut plain = socket(server.postgres).await;
    plain.write_all(&SSL_REQUEST).await.unwrap();
    assert_eq!(plain.read_u8().await.unwrap(), b'S');
    let secure = connector.connect("localhost".try_into().unwrap(), plain).await.unwrap();
    let mut config = tokio_postgres::Config::new();
    let (client, connection) = config.user("admin").password(PASSWORD).connect_raw(secure, NoTls).await.unwrap();
    tokio::spawn(connection);
    let reply = client.simple_query("SELECT REPEAT('x', 1000000)").await.unwrap();
    assert_eq!(cells(&reply)[0][0].len(), 1_000_000);

    // A client that never shakes hands holds up no other.
    let _silent = socket(server.http).await;
    let mut secure = connector.connect("localhost".try_into().unwrap(), socket(server.http).await).await.unwrap();
    secure.write_all(b"GET /health HTTP/1.0\r\n\r\n").await.unwrap();
    let mut response = String::new();
    secure.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.0 200 OK"), "{response}");
}

#[test]
fn nothing_sent_before_the_handshake_is_trusted() {
    let (server, _) = with_tls();
    let mut socket = TcpStream::connect(server.postgres).unwrap();
    socket.write_all(&[&SSL_REQUEST[..], b"\0\0\0\x14\0\x03\0\0user\0admin\0\0"].concat()).unwrap();
    let mut reply = Vec::new();
    socket.read_to_end(&mut reply).unwrap();
    assert!(String::from_utf8_lossy(&reply).contains("unencrypted data after the request for TLS"));
}

#[test]
fn unusable_secrets_stop_the_start() {
    let (server, _) = with_tls();
    server.write("empty", "\n");
    server.write("other.pem", rcgen::KeyPair::generate().unwrap().serialize_pem());
    let cases = [
        ("--password-file empty", "is empty"),
        ("--password-file missing", "Cannot read --password-file missing"),
        ("--tls-cert cert.pem", "--tls-key"),
        ("--tls-cert cert.pem --tls-key empty", "Cannot read a private key from empty"),
        ("--tls-cert cert.pem --tls-key other.pem", "Cannot use cert.pem with other.pem"),
    ];
    for (flags, expected) in cases {
        let output = thawdb(server.folder()).arg("serve").args(FREE_PORTS).args(flags.split(' ')).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(expected), "{flags}: {message}");
    }
}
