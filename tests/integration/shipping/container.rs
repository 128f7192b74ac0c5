//! The image's entry point and health check, as plain processes.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

use postgres::{Client, NoTls};
use tempfile::TempDir;

use crate::harness::{Process, Server, Sql, repository, wait_until};
use crate::shell::program;

const PASSWORD: &str = "it's $ecret";

/// The entry point with the image's command, in a folder that stands for the volume. The scripts are in `./init`.
fn entry_point(folder: &Path) -> Command {
    fs::create_dir_all(folder.join("init")).unwrap();
    let mut command = program(repository("docker/entrypoint.sh"), folder);
    command.arg("serve").env("THAWDB_PASSWORD", PASSWORD).env("THAWDB_INIT_FOLDER", "init");
    command.env("THAWDB_LISTEN", "127.0.0.1:0").env("THAWDB_HTTP", "127.0.0.1:0");
    command
}

fn start(prepare: impl FnOnce(&Path, &mut Command)) -> Server {
    Server::start_with(|folder, command| {
        *command = entry_point(folder);
        prepare(folder, command);
    })
}

fn log_in(server: &Server) -> Client {
    server.config().user("admin").password(PASSWORD).connect(NoTls).unwrap()
}

/// What a start that must fail says.
fn refusal(command: &mut Command) -> String {
    let mut process = Process(command.stderr(Stdio::piped()).spawn().unwrap());
    assert_eq!(process.wait().code(), Some(1));
    std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap()
}

fn has_data(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().any(|entry| entry.unwrap().file_name().to_string_lossy().starts_with("thawdb"))
}

fn health(folder: &Path, variables: &[(&str, &str)]) -> Option<i32> {
    let mut check = program(repository("docker/healthcheck.sh"), folder);
    check.envs(variables.iter().copied()).output().unwrap().status.code()
}

#[test]
fn init_scripts_run_in_order_and_only_on_the_first_start() {
    let mut server = start(|folder, _| {
        let load = "PUT file://init/seed.csv @%t; COPY INTO t; SELECT 'not on standard output'";
        fs::write(folder.join("init/2 load, once.sql"), load).unwrap();
        fs::write(folder.join("init/1.sql"), "CREATE OR REPLACE TABLE t (a INT)").unwrap();
        fs::write(folder.join("init/seed.csv"), "1\n").unwrap();
    });
    log_in(&server).run("INSERT INTO t VALUES (2)");
    assert!(server.process.stop("TERM").success());
    server.restart();
    assert_eq!(log_in(&server).rows("SELECT a FROM t ORDER BY a"), ["1", "2"]);
    assert!(server.log().contains("thawdb-data exists, so no init script runs"));
    assert!(server.config().user("admin").password("other").connect(NoTls).is_err());
}

#[test]
fn the_compose_files_pipeline_loads_its_bucket() {
    let drop_in = |folder: &Path, name: &str| {
        fs::create_dir_all(folder.join("buckets/sales")).unwrap();
        fs::copy(repository("examples/orders").join(name), folder.join("buckets/sales").join(name)).unwrap();
    };
    let server = start(|folder, command| {
        drop_in(folder, "2026-03-01.csv");
        command.env("THAWDB_INIT_FOLDER", repository("docker/init")).env("THAWDB_MOUNT", "s3://=buckets");
    });
    drop_in(server.folder(), "2026-03-02.csv");
    let mut client = log_in(&server);
    client.run("SELECT THAW$SETTLE()");
    assert_eq!(client.rows("SELECT COUNT(*) FROM orders"), ["6"]);
}

#[test]
fn after_a_failed_script_the_next_start_begins_again() {
    let volume = TempDir::new().unwrap();
    let mut command = entry_point(volume.path());
    let write = |name: &str, sql: &str| fs::write(volume.path().join("init").join(name), sql).unwrap();
    write("1.sql", "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)");
    write("2.sql", "INSERT INTO missing VALUES (2)");
    let message = refusal(&mut command);
    assert!(message.contains("init/2.sql:1:") && message.contains("run again at the next start"), "{message}");
    assert!(!has_data(volume.path()));

    write("2.sql", "INSERT INTO t VALUES (2)");
    let server = Server::start_with(|_, start| *start = command);
    assert_eq!(log_in(&server).rows("SELECT a FROM t ORDER BY a"), ["1", "2"]);
}

#[test]
fn a_signal_stops_the_init_scripts_and_discards_their_data() {
    for (signal, status) in [("TERM", 143), ("INT", 130)] {
        let volume = TempDir::new().unwrap();
        let mut command = entry_point(volume.path());
        let script = "COPY INTO 's3://b/started' FROM (SELECT 1) SINGLE = TRUE; SELECT SYSTEM$WAIT(10, 'MINUTES')";
        fs::write(volume.path().join("init/slow.sql"), script).unwrap();
        let mut process = Process(command.env("THAWDB_MOUNT", "s3://b=b").stderr(Stdio::null()).spawn().unwrap());
        wait_until("the script runs", || volume.path().join("b/started").exists());
        assert_eq!(process.stop(signal).code(), Some(status));
        assert!(!has_data(volume.path()));
    }
}

#[test]
fn a_start_that_is_set_up_wrongly_makes_no_data() {
    let volume = TempDir::new().unwrap();
    let command = || entry_point(volume.path());
    assert!(refusal(command().env_remove("THAWDB_PASSWORD")).contains("Set THAWDB_PASSWORD"));
    assert!(refusal(command().env("THAWDB_PASSWORD", "")).contains("Set THAWDB_PASSWORD"));
    assert!(refusal(command().env("THAWDB_INIT_FOLDER", "absent")).contains("folder of init scripts, absent,"));
    assert!(refusal(command().arg("--test-clock")).contains("flags as variables"));
    assert!(!has_data(volume.path()));
}

#[test]
fn the_password_can_be_in_a_file() {
    log_in(&start(|folder, command| {
        fs::write(folder.join("secret"), format!("{PASSWORD}\n")).unwrap();
        command.env_remove("THAWDB_PASSWORD").env("THAWDB_PASSWORD_FILE", "secret");
    }))
    .run("SELECT 1");
}

#[test]
fn other_commands_go_straight_to_thawdb() {
    let volume = TempDir::new().unwrap();
    let mut command = program(repository("docker/entrypoint.sh"), volume.path());
    assert_eq!(command.args(["run", "--format=csv", "-c", "SELECT 1 AS a"]).output().unwrap().stdout, b"A\n1\n");
}

#[test]
fn the_health_check_passes_only_while_the_server_answers() {
    let server = start(|_, _| {});
    let everywhere = format!("0.0.0.0:{}", server.http.port());
    assert_eq!(health(server.folder(), &[("THAWDB_HTTP", &everywhere)]), Some(0));

    // As during the scripts of `--init`, the port is bound and nothing answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(health(server.folder(), &[("THAWDB_HTTP", &silent.local_addr().unwrap().to_string())]), Some(1));
}

#[test]
fn the_health_check_speaks_tls_if_the_server_does() {
    let server = start(|folder, command| {
        let issued = rcgen::generate_simple_self_signed(["db.example.com".to_owned()]).unwrap();
        fs::write(folder.join("cert.pem"), issued.cert.pem()).unwrap();
        fs::write(folder.join("key.pem"), issued.signing_key.serialize_pem()).unwrap();
        command.env("THAWDB_TLS_CERT", "cert.pem").env("THAWDB_TLS_KEY", "key.pem");
    });
    let address = server.http.to_string();
    assert_eq!(health(server.folder(), &[("THAWDB_HTTP", &address), ("THAWDB_TLS_CERT", "cert.pem")]), Some(0));
    assert_eq!(health(server.folder(), &[("THAWDB_HTTP", &address)]), Some(1));
}
