//! The examples at the end of each `--help`.

pub const PROGRAM: &str = "\
Examples:
  thawdb demo                    Try a sample pipeline, in an empty folder
  thawdb run pipeline.sql        Run a script, and keep nothing
  thawdb check pipeline.sql      List its problems without running it
  thawdb serve                   Start a server, with its console at http://127.0.0.1:8765/
  thawdb help serve              See a command's flags and examples";

pub const DEMO: &str = "\
Examples:
  mkdir tour && cd tour && thawdb demo";

pub const SERVE: &str = "\
Examples:
  thawdb serve
      Keep data in ./thawdb-data, with the console at http://127.0.0.1:8765/
  thawdb serve --mount s3://sales=./fixtures --init setup.sql
      Let a folder stand for a bucket, and run a script first
  thawdb serve --ephemeral --test-clock --listen 127.0.0.1:0 --http 127.0.0.1:0
      For tests: keep nothing, allow THAW$ADVANCE_CLOCK, and print the ports that were free";

pub const WORKER: &str = "\
Examples:
  thawdb worker --listen 127.0.0.1:5434
      For a server on the same machine
  thawdb worker --listen 0.0.0.0:5434 --worker-secret-file secret --tls-cert own.pem --tls-key own.key --worker-ca ca.pem
      For a server on another machine";

pub const RUN: &str = "\
Examples:
  thawdb run --mount s3://sales=./fixtures setup.sql load.sql
      Run two scripts in one session, with a folder standing for a bucket
  thawdb run --data thawdb-data --format csv -c 'SELECT * FROM orders'
      Export from a data folder that no server is using
  thawdb run --connect postgresql://127.0.0.1:5433/thawdb -c 'SHOW PIPES'
      Use a running server";

pub const CHECK: &str = "\
Examples:
  thawdb check pipeline.sql
      Exit with 1 if anything in it is invalid or unsupported
  thawdb check tables.sql tasks/*.sql
      Check the tasks against the tables that the first script defines";

pub const BACKUP: &str = "\
Examples:
  thawdb backup --connect postgresql://127.0.0.1:5433/thawdb backups/monday
      Back up a running server
  thawdb backup --data thawdb-data backups/monday
      Back up a data folder that no server is using";

pub const RESTORE: &str = "\
Examples:
  thawdb restore --data restored backups/monday";

pub const COMPLETIONS: &str = "\
Examples:
  source <(thawdb completions bash)
      In ~/.bashrc. For ~/.zshrc, name zsh instead
  thawdb completions fish > ~/.config/fish/completions/thawdb.fish";
