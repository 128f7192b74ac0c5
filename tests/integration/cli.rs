//! The commands, as seen from a shell.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::harness::{FREE_PORTS, Process, Server, Sql, repository, thawdb, wait_until};

const MANY_ROWS: &str = "SELECT SEQ8() AS n FROM TABLE(GENERATOR(ROWCOUNT => 1000000000000))";

/// The standard output of a command that must succeed.
#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The standard error of a command that must fail.
#[track_caller]
fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn assert_refused(command: &mut Command, reason: &str) {
    let explanation = failure(command);
    assert!(explanation.contains(reason) && explanation.lines().count() == 1, "{explanation}");
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn run(format: &str, sql: &str) -> String {
    output(thawdb(folder_with(&[]).path()).args(["run", "--format", format, "-c", sql]))
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

#[test]
fn scripts_are_split_and_share_a_session() {
    let first = "\u{feff}-- a comment; with 'a quote\nCREATE TABLE \"a;b\" (v STRING); // it's another;\nSET n = 3;";
    let second = "INSERT INTO \"a;b\" VALUES ('x;\\'y'), ($$;'$$) /* ; */;;\nSELECT v, $n AS n FROM \"a;b\" ORDER BY v";
    let folder = folder_with(&[("1.sql", first), ("2.sql", second)]);
    let printed = output(thawdb(folder.path()).args(["run", "--format=csv", "1.sql", "2.sql"]));
    assert_eq!(printed, "V,N\n;',3\nx;'y,3\n");
}

#[test]
fn standard_input_is_the_default_script() {
    let folder = folder_with(&[("in.sql", "SELECT 1 AS a")]);
    let input = fs::File::open(folder.path().join("in.sql")).unwrap();
    assert_eq!(output(thawdb(folder.path()).arg("run").env("THAWDB_FORMAT", "csv").stdin(input)), "A\n1\n");
}

const MIXED: &str =
    r#"SELECT 19.90::NUMBER(6,2) AS total, 'a,"b"' AS text, '' AS empty, NULL AS nothing, TRUE AS flag, [1] AS list"#;
const MIXED_JSON: &str = r#"[{"TOTAL":19.90,"TEXT":"a,\"b\"","EMPTY":"","NOTHING":null,"FLAG":true,"LIST":[1]}]"#;

#[test]
fn the_three_formats() {
    let table = "\
+-------+-------+-------+---------+------+------+
| TOTAL | TEXT  | EMPTY | NOTHING | FLAG | LIST |
+===============================================+
| 19.90 | a,\"b\" |       | NULL    | true | [1]  |
+-------+-------+-------+---------+------+------+
1 row

";
    assert_eq!(run("table", MIXED), table);
    assert_eq!(run("csv", MIXED), "TOTAL,TEXT,EMPTY,NOTHING,FLAG,LIST\n19.90,\"a,\"\"b\"\"\",\"\",,true,[1]\n");
    assert_eq!(run("json", MIXED).trim_end(), MIXED_JSON);
    let floats = "SELECT $1::FLOAT AS f FROM VALUES ('0.30000000000000004'), ('NaN') ORDER BY f; SELECT 1 WHERE FALSE";
    assert_eq!(run("json", floats), "[{\"F\":0.30000000000000004},\n {\"F\":\"NaN\"}]\n[]\n");
}

#[test]
fn control_characters_are_escaped() {
    let sql = "SELECT '\\x1b[2J\\u009b\\r' AS \"\u{7}\"";
    for format in ["table", "json"] {
        let printed = run(format, sql);
        assert!(printed.contains(r"\u001b[2J\u009b\r") && printed.contains(r"\u0007"), "{printed}");
    }
    let error = failure(thawdb(folder_with(&[]).path()).args(["run", "-c", r"SELECT '\x1b'::INT"]));
    assert!(error.contains(r"Numeric value '\u001b' is not recognized"), "{error}");
}

const FAULTY: &str = "CREATE TABLE t (amount INT);\n\n-- A slip:\nSELECT 1; SELECT\n  amont FROM t;\nDROP TABLE t;";
const FAULT: &str = "\
faulty.sql:5:3: error 000904 (42000): SQL compilation error: error line 2 at position 2
invalid identifier 'AMONT'
hint: Did you mean AMOUNT?
";

#[test]
fn an_error_names_its_file_and_line_and_stops_the_script() {
    let folder = folder_with(&[("faulty.sql", FAULTY), ("zero.sql", "\n\n  SELECT 1 / 0")]);
    let run = |arguments: &[&str]| {
        let mut command = thawdb(folder.path());
        command.args(["run", "--data=data", "--format=csv"]).args(arguments);
        command
    };
    assert_eq!(failure(&mut run(&["faulty.sql"])), FAULT);
    assert_eq!(output(&mut run(&["-c", "SELECT * FROM t"])), "AMOUNT\n");
    assert!(failure(&mut run(&["zero.sql"])).starts_with("zero.sql:3:"));
    assert_refused(&mut run(&["missing.sql"]), "missing.sql");
}

#[test]
fn run_connects_to_a_server() {
    let server = Server::start();
    server.write("faulty.sql", FAULTY);
    let url = format!("postgresql://{}", server.postgres);
    let run = |arguments: &[&str]| {
        let mut command = thawdb(server.folder());
        command.args(["run", "--connect", &url, "--format=json"]).args(arguments);
        command
    };
    assert_eq!(output(&mut run(&["-c", MIXED])).trim_end(), MIXED_JSON);
    assert_eq!(failure(&mut run(&["faulty.sql"])), FAULT);
    assert_eq!(server.connect().rows("SELECT COUNT(*) FROM t"), ["0"]);
    assert_refused(&mut run(&["--data=data", "-c", "SELECT 1"]), "--connect");
}

#[test]
fn long_results_stream_and_end_quietly_with_a_closed_pipe_or_a_signal() {
    for (format, signal) in [("table", None), ("csv", None), ("json", None), ("csv", Some("INT"))] {
        let folder = folder_with(&[]);
        let mut command = thawdb(folder.path());
        command.args(["run", "--format", format, "-c", MANY_ROWS]).env("TMPDIR", folder.path());
        let mut process = Process(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        assert_eq!(lines.by_ref().take(3000).count(), 3000);
        assert!(!is_empty(folder.path()));
        if let Some(signal) = signal {
            assert_eq!(process.stop(signal).code(), Some(130));
        } else {
            drop(lines);
            assert_eq!(process.wait().code(), Some(141));
        }
        assert_eq!(std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap(), "");
        assert!(is_empty(folder.path()));
    }
}

#[test]
fn the_readme_example_runs() {
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    let line = readme.lines().find(|line| line.starts_with("cargo run") && line.contains("examples/pipeline.sql"));
    let (_, arguments) = line.expect("the example's command in the README").split_once(" -- ").unwrap();
    let arguments = arguments.split_whitespace().take_while(|word| *word != "#");
    let printed = output(thawdb(&repository("")).args(arguments));
    assert!(printed.contains("METADATA$ACTION"), "{printed}");
}

#[test]
fn init_scripts_run_before_the_ready_line() {
    let server = Server::start_with(|folder, command| {
        fs::write(folder.join("1.sql"), "CREATE TABLE t (a INT); SELECT 'not on standard output'").unwrap();
        fs::write(folder.join("2.sql"), "INSERT INTO t VALUES (1)").unwrap();
        command.args(["--init", "1.sql", "--init", "2.sql"]);
    });
    assert_eq!(server.connect().rows("SELECT a FROM t"), ["1"]);
    assert!(server.folder().join("thawdb-data").is_dir());

    let folder = folder_with(&[("faulty.sql", FAULTY)]);
    assert!(failure(thawdb(folder.path()).args(["serve", "--init=faulty.sql"]).args(FREE_PORTS)).ends_with(FAULT));
}

#[test]
fn flags_can_be_variables() {
    let server = Server::start_with(|_, command| {
        command.env("THAWDB_DATA", "elsewhere").env("THAWDB_TEST_CLOCK", "1").env("THAWDB_MEMORY", "1GB");
    });
    server.connect().run("SELECT THAW$ADVANCE_CLOCK('1 minute')");
    assert!(server.folder().join("elsewhere").is_dir());
}

#[test]
fn a_signal_stops_the_server_cleanly() {
    for signal in ["TERM", "INT"] {
        let temporary = folder_with(&[]);
        let mut server = Server::start_with(|_, command| {
            command.arg("--ephemeral").env("TMPDIR", temporary.path());
        });
        let mut client = server.connect();
        client.run("CREATE TABLE t (a INT); BEGIN; INSERT INTO t VALUES (1)");
        assert!(!is_empty(temporary.path()));
        assert!(server.process.stop(signal).success());
        assert!(is_empty(temporary.path()));
    }
}

#[test]
fn health_answers_and_an_unknown_route_does_not() {
    let server = Server::start();
    for (path, status) in [("/health", "200 OK"), ("/no/such/route", "404 Not Found")] {
        let mut socket = TcpStream::connect(server.http).unwrap();
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        assert!(response.lines().next().unwrap().ends_with(status), "{response}");
    }
}

#[test]
fn what_cannot_start_is_explained_in_one_line() {
    let server = Server::start();
    let serve = |listen: &str, http: &str| {
        let mut command = thawdb(server.folder());
        command.args(["serve", "--listen", listen, "--http", http]);
        command
    };
    let (free, occupant) = ("127.0.0.1:0", TcpListener::bind("127.0.0.1:0").unwrap());
    let busy = occupant.local_addr().unwrap().to_string();
    assert_refused(serve(free, free).arg("--data=data"), "in use");
    assert_refused(&mut serve(&busy, free), &format!("{busy} is in use. Choose another port with --listen"));
    assert_refused(&mut serve(free, &busy), &format!("{busy} is in use. Choose another port with --http"));
    assert_refused(&mut serve("0.0.0.0:0", free), "loopback");
    assert_refused(&mut serve(free, "0.0.0.0:0"), "loopback");
    assert_refused(serve(free, free).env("THAWDB_PASSWORD", ""), "THAWDB_PASSWORD");
    assert_eq!(server.connect().rows("SELECT 1"), ["1"]);
}

#[test]
fn a_newer_data_folder_is_refused() {
    let folder = folder_with(&[]);
    let mut run = thawdb(folder.path());
    output(run.args(["run", "--data=data", "-c", "CREATE TABLE t (a INT)"]));
    fs::write(folder.path().join("data/format-version"), "999\n").unwrap();
    assert_refused(&mut run, "has format version 999");
}

#[test]
fn the_demo_runs_and_the_command_that_it_prints_serves_its_pipeline() {
    let server = Server::start_with(|folder, serve| {
        let demo = thawdb(folder).arg("demo").env("THAWDB_DATA", "elsewhere").output().unwrap();
        assert_eq!((demo.status.code(), String::from_utf8_lossy(&demo.stderr)), (Some(0), "".into()));
        let printed = String::from_utf8(demo.stdout).unwrap();
        for expected in ["Load failed", "cancelled", "112.75", "http://127.0.0.1:8765/", "orders/thursday.csv"] {
            assert!(printed.contains(expected), "{expected} is not in {printed}");
        }
        let flags = printed.lines().find_map(|line| line.trim().strip_prefix("thawdb serve")).unwrap();
        serve.args(flags.split_whitespace());
    });
    let (mut client, revenue) = (server.connect(), "SELECT * FROM revenue_by_city ORDER BY city");
    assert_eq!(client.rows(revenue), ["Lyon, FR 1 19.90", "Oslo 2 112.75"]);

    client.run("PUT file://orders/thursday.csv @landing");
    wait_until("the task has run", || client.rows("SELECT status FROM orders WHERE id = 7") == ["open"]);
    client.run("ALTER DYNAMIC TABLE revenue_by_city REFRESH");
    assert_eq!(client.rows(revenue), ["Lyon, FR 1 19.90", "Oslo 2 112.75", "Porto 1 31.00"]);
}

#[test]
fn the_demo_overwrites_nothing() {
    for name in ["pipeline.sql", "tour.sql", "orders", "thawdb-data"] {
        let folder = folder_with(&[(name, "mine")]);
        assert_refused(thawdb(folder.path()).arg("demo"), &format!("{name} is already here"));
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), "mine");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn every_command_has_examples_whose_flags_exist() {
    let folder = folder_with(&[]);
    let help = |arguments: &[&str]| output(thawdb(folder.path()).args(arguments).arg("--help"));
    let overview = help(&[]);
    assert!(overview.contains("Examples:\n  thawdb demo"), "{overview}");
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> =
        listed.map_while(|line| line.split_whitespace().next()).filter(|command| *command != "help").collect();
    assert!(commands.contains(&"serve") && commands.contains(&"completions"), "{overview}");
    for command in commands {
        let page = help(&[command]);
        let (usage, examples) = page.split_once("Examples:").unwrap_or_else(|| panic!("{page}"));
        assert!(examples.contains(&format!("thawdb {command}")), "{page}");
        for flag in examples.split_whitespace().filter(|word| word.starts_with("--")) {
            assert!(usage.split_whitespace().any(|word| word == flag), "{command} has no {flag}");
        }
    }
    assert_eq!(output(thawdb(folder.path()).arg("--version")), concat!("thawdb ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn bash_completes_commands_and_flags() {
    let folder = folder_with(&[]);
    let script = |shell| output(thawdb(folder.path()).args(["completions", shell]));
    fs::write(folder.path().join("thawdb.bash"), script("bash")).unwrap();
    let complete = |before: &str, word: &str| {
        let call = format!(
            "source thawdb.bash; COMP_WORDS=(thawdb {before} {word}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _thawdb thawdb {word} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo ${{COMPREPLY[@]}}"
        );
        output(Command::new("bash").current_dir(folder.path()).args(["-c", &call]))
    };
    assert_eq!(complete("", "de"), "demo\n");
    assert_eq!(complete("serve", "--test"), "--test-clock\n");
    assert!(["zsh", "fish", "elvish", "powershell"].iter().all(|shell| script(shell).contains("test-clock")));
    assert_eq!(thawdb(folder.path()).args(["completions", "tcsh"]).output().unwrap().status.code(), Some(2));
}
