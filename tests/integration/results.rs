//! The results that are kept for RESULT_SCAN.

use std::fs;

use crate::harness::{Server, Sql, wait_until};

/// Over 32 MiB in three batches, with a column of each layout, sorted so that the batches share their text.
const LARGE: &str = "
    SELECT n, n, IFF(n % 7 = 0, NULL, n || REPEAT('x', 2000)) AS text, TO_VARIANT('the number ' || n) AS v,
        '2026-01-01 00:00 +0200'::TIMESTAMP_TZ AS at, (n / 4)::NUMBER(30, 2) * 10000000000000000000 AS wide
    FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 20000))) ORDER BY 1 DESC";

/// The sizes of the files without a name that the server has open in its scratch folder.
fn result_files(server: &Server) -> Vec<u64> {
    let data = server.folder().join("data/scratch").canonicalize().unwrap();
    let open = fs::read_dir(format!("/proc/{}/fd", server.process.0.id())).unwrap().flatten().map(|entry| entry.path());
    let is_unnamed = |target: std::path::PathBuf| target.parent() == Some(&data) && !target.exists();
    open.filter(|link| fs::read_link(link).is_ok_and(is_unnamed))
        .filter_map(|link| Some(fs::metadata(link).ok()?.len()))
        .collect()
}

#[test]
fn a_large_result_spills_to_disk_and_expires() {
    let server = Server::start();
    let mut client = server.connect();
    client.run("SELECT 'small'; SET small = LAST_QUERY_ID()");
    assert!(result_files(&server).is_empty());

    let sent = client.rows(LARGE);
    client.run("SET large = LAST_QUERY_ID(); SELECT THAW$ADVANCE_CLOCK('23 hours')");
    let [size] = result_files(&server)[..] else { panic!("there is not one file") };
    assert!((32 << 20..48 << 20).contains(&size), "{size} bytes");
    assert!(client.rows("SELECT * FROM TABLE(RESULT_SCAN($large))") == sent);
    let twice = "SELECT COUNT(a.text), SUM(b.n_1)
        FROM TABLE(RESULT_SCAN($large)) a JOIN TABLE(RESULT_SCAN($large)) b ON a.n = b.n";
    assert_eq!(client.rows(twice), ["17142 199990000"]);
    assert_eq!(client.rows("SELECT * FROM TABLE(RESULT_SCAN($small))"), ["small"]);

    client.run("SELECT THAW$ADVANCE_CLOCK('1 hour')");
    for id in ["$small", "$large"] {
        let error = client.error(&format!("SELECT * FROM TABLE(RESULT_SCAN({id}))"));
        assert!(error.message().ends_with("has expired"), "{error}");
    }
    client.run("SELECT THAW$ADVANCE_CLOCK('1 day')");
    wait_until("the files are closed", || result_files(&server).is_empty());
}
