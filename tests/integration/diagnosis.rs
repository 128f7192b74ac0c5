//! THAW$EXPLAIN_PIPE, THAW$EXPLAIN_TASK and THAW$REJECTED_ROWS. Every fix that they offer is run.

mod dynamic_tables;
mod pipes;
mod rejected_rows;
mod tasks;

use postgres::Client;

use crate::harness::{Server, Sql, cells};

/// A server with the table `t` and the stage `lake`, and a role `etl` that may create things beside them.
fn start() -> (Server, Client) {
    let server = Server::start();
    let mut client = server.connect();
    client.run(
        "CREATE TABLE t (n INT); CREATE STAGE lake URL = 's3://bucket/'; CREATE SCHEMA elsewhere; USE SCHEMA public;
         CREATE ROLE etl; GRANT USAGE ON DATABASE thawdb TO ROLE etl; GRANT ALL ON SCHEMA public TO ROLE etl",
    );
    (server, client)
}

fn connect_as(server: &Server, role: &str) -> Client {
    let mut client = server.connect();
    client.run(&format!("USE ROLE {role}; USE SECONDARY ROLES NONE"));
    client
}

/// What an EXPLAIN function says once all is settled.
#[derive(Debug)]
struct Explanation(Vec<Vec<String>>);

impl Explanation {
    #[track_caller]
    fn of(client: &mut Client, call: &str) -> Self {
        client.run("SELECT THAW$SETTLE()");
        Self(cells(&client.simple_query(&format!("SELECT * FROM TABLE({call})")).unwrap()))
    }

    /// Each row's name and state.
    fn states(&self) -> Vec<String> {
        self.0.iter().map(|row| format!("{} {}", row[0].trim_start_matches("THAWDB.PUBLIC."), row[1])).collect()
    }

    #[track_caller]
    fn expect(self, states: &[&str]) -> Self {
        assert_eq!(self.states(), states, "{self:#?}");
        self
    }

    #[track_caller]
    fn saying(self, row: usize, part: &str) -> Self {
        assert!(self.0[row][2].contains(part), "{self:#?}");
        self
    }

    fn fixes(&self) -> Vec<&str> {
        self.0.iter().map(|row| row[3].as_str()).filter(|fix| *fix != "NULL").collect()
    }

    #[track_caller]
    fn needs_no_fix(self) {
        assert_eq!(self.fixes(), [""; 0]);
    }

    /// Runs the first row's fix.
    #[track_caller]
    fn mend(self, client: &mut Client) {
        run_fix(client, &self.0[0][3]);
    }

    /// Runs every fix, and then every fix again.
    #[track_caller]
    fn mend_all_twice(self, client: &mut Client) {
        self.fixes().repeat(2).into_iter().for_each(|fix| run_fix(client, fix));
    }
}

/// From another schema, where only full names work.
#[track_caller]
fn run_fix(client: &mut Client, fix: &str) {
    client.run("USE SCHEMA elsewhere");
    client.run(fix);
    client.run("USE SCHEMA public; SELECT THAW$SETTLE()");
}

fn advance(client: &mut Client, by: &str) {
    client.run(&format!("SELECT THAW$ADVANCE_CLOCK('{by}')"));
}

fn numbers(client: &mut Client, table: &str) -> String {
    client.rows(&format!("SELECT n FROM {table} ORDER BY n")).join(" ")
}
