//! The manual's examples run as they are written, and its links lead somewhere.
//!
//! Each page gets an empty server, started as `docs/getting-started.md` says, and no other set-up. Its blocks are taken
//! from top to bottom:
//!
//! | Block | |
//! |---|---|
//! | `sql` | Runs, in one session until the next shell command. A line that starts with `\!` is one, as in psql |
//! | `sh run` | Runs in the server's folder, which has `bucket/` and a link to `examples/` |
//! | `output` | Must be among what the page prints, after the previous such block |
//! | Any other | Is left alone: use `text` for a grammar |

use std::fs;
use std::iter::once;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::harness::{Server, files_under, repository, thawdb};
use crate::shell::program;

const FENCED_BLOCK: &str = r"(?ms)^ *```([^\n]*)\n(.*?)^ *```$";

fn pages() -> impl Iterator<Item = PathBuf> {
    once(repository("README.md")).chain(files_under("docs", "md"))
}

enum Step {
    /// Each statement is on the line that it has in the page, so that an error names that line.
    Sql(String),
    Shell(String),
    Output(String),
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in Regex::new(FENCED_BLOCK).unwrap().captures_iter(page) {
        let body = block.get(2).unwrap();
        match &block[1] {
            "sh run" => steps.push(Step::Shell(body.as_str().into())),
            "output" => steps.push(Step::Output(body.as_str().into())),
            "sql" => {
                for (lines_before, line) in (page[..body.start()].lines().count()..).zip(body.as_str().lines()) {
                    if let Some(command) = line.strip_prefix("\\!") {
                        steps.push(Step::Shell(command.into()));
                    } else if let Some(Step::Sql(script)) = steps.iter_mut().rfind(|it| !matches!(it, Step::Output(_)))
                    {
                        *script += &("\n".repeat(lines_before - script.lines().count()) + line + "\n");
                    } else {
                        steps.push(Step::Sql("\n".repeat(lines_before) + line + "\n"));
                    }
                }
            }
            _ => {}
        }
    }
    steps
}

/// What a command prints, or why it failed.
fn printed_by(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn follow(name: &str, steps: &[Step]) -> Result<(), String> {
    let server = Server::start_with(|folder, command| {
        fs::create_dir(folder.join("bucket")).unwrap();
        std::os::unix::fs::symlink(repository("examples"), folder.join("examples")).unwrap();
        command.args(["--mount", "s3://sales=bucket", "--test-clock", "--files", ".", "--files", "examples"]);
    });
    let url = format!("postgresql://{}/thawdb", server.postgres);
    let mut printed = String::new();
    for step in steps {
        match step {
            Step::Sql(script) => {
                server.write(name, script);
                printed += &printed_by(thawdb(server.folder()).args(["run", "--connect", &url, name]))?;
            }
            Step::Shell(script) => {
                let script = script.replace("127.0.0.1:5433", &server.postgres.to_string());
                let script = script.replace("127.0.0.1:8765", &server.http.to_string());
                let outcome = printed_by(program("sh", server.folder()).args(["-ec", &script]));
                printed += &outcome.map_err(|error| format!("{name}: {script}failed with {error}"))?;
            }
            Step::Output(shown) => match printed.split_once(shown) {
                Some((_, rest)) => printed = rest.into(),
                None => return Err(format!("{name} shows\n{shown}but the output is\n{printed}")),
            },
        }
    }
    Ok(())
}

#[test]
fn every_example_runs() {
    let outcomes = pages().filter_map(|page| {
        let steps = steps(&fs::read_to_string(&page).unwrap());
        (!steps.is_empty()).then(|| follow(page.file_name().unwrap().to_str().unwrap(), &steps))
    });
    let failures: Vec<_> = outcomes.filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_wrong_example_is_noticed() {
    let failure = |page| follow("page.md", &steps(page)).unwrap_err();
    let misspelt = "```sql\nCREATE TABLE t (a INT);\n```\nText.\n```sql\n\nSELECT b FROM t;\n```\n";
    assert!(failure(misspelt).starts_with("page.md:7:8: error 000904"));
    assert!(failure("```sql\nSELECT 40 + 2 AS a;\n```\n```output\n| 43 |\n```\n").contains("42"));
    assert!(failure("```sh run\nfalse\ntrue\n```\n").contains("failed"));
}

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    Regex::new(FENCED_BLOCK).unwrap().replace_all(&fs::read_to_string(page).unwrap(), "").into_owned()
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let punctuation = Regex::new(r"^#+ |[^\w -]").unwrap();
    let anchor_of = |heading| punctuation.replace_all(heading, "").to_lowercase().replace(' ', "-");
    prose(page).lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
}

#[test]
fn every_link_leads_somewhere() {
    let relative_link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let mut broken = Vec::new();
    for page in pages() {
        for link in relative_link.captures_iter(&prose(&page)) {
            let target = if link[1].is_empty() { page.clone() } else { page.with_file_name(&link[1]) };
            if !target.exists() || link.get(2).is_some_and(|anchor| !has_heading(&target, anchor.as_str())) {
                broken.push(format!("{}: {}", page.display(), &link[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
