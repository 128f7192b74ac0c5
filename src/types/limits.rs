//! Every size and count that thawdb limits, with its unit.

use std::time::Duration;

/// Digits in a NUMBER.
pub const MAX_PRECISION: u8 = 38;
/// Characters in a VARCHAR declared without a length.
pub const DEFAULT_VARCHAR_CHARS: u32 = 16_777_216;
/// Bytes in a BINARY declared without a length.
pub const DEFAULT_BINARY_BYTES: u32 = 8_388_608;
/// Bytes in one VARCHAR or VARIANT value.
pub const MAX_VALUE_BYTES: u32 = 134_217_728;
/// Bytes in one BINARY value.
pub const MAX_BINARY_BYTES: u32 = 67_108_864;
/// Characters in an identifier.
pub const MAX_IDENTIFIER_CHARS: usize = 255;
/// Levels of arrays, objects or elements within one JSON or XML document.
pub const MAX_DOCUMENT_DEPTH: usize = 1000;
/// Object keys that a VARIANT builder remembers from one document to the next.
pub const MAX_REMEMBERED_KEYS: usize = 4096;
/// Elements of a ZIPF distribution.
pub const MAX_ZIPF_ELEMENTS: i64 = 16_777_215;
/// Bytes in one statement.
pub const MAX_STATEMENT_BYTES: usize = 64 << 20;
/// Levels of parentheses, subqueries, views and functions within one statement.
pub const MAX_NESTING_DEPTH: usize = 200;
/// Operators chained in one expression, such as `a + b + c`.
pub const MAX_CHAIN_LENGTH: usize = 10_000;
/// The position that NTH_VALUE may ask for, in rows.
pub const MAX_NTH_VALUE: usize = 1000;
/// Rows that MIN_BY or MAX_BY may return.
pub const MAX_EXTREME_ROWS: usize = 1000;
/// Hash functions in a MINHASH state.
pub const MAX_MINHASH_FUNCTIONS: usize = 1024;
/// Values that APPROX_TOP_K may track or return.
pub const MAX_TOP_K_COUNTERS: usize = 100_000;
/// Compiled regular expressions that one call keeps for a batch.
pub const MAX_CACHED_PATTERNS: usize = 64;
/// Bytes in a session variable.
pub const MAX_VARIABLE_BYTES: usize = 16_384;
/// Rows in a batch that we produce.
pub const BATCH_ROWS: usize = 8192;
/// Bytes in a write that is kept in the metadata file rather than in a Parquet file of its own.
pub const MAX_INLINE_BYTES: usize = 128 << 10;
/// Rows in one Parquet row group, which is the unit of parallel scans.
pub const ROW_GROUP_ROWS: usize = 16 * BATCH_ROWS;
/// Encoded bytes that a writer holds before it ends a row group.
pub const ROW_GROUP_BYTES: usize = 32 << 20;
/// Bytes of decoded table data that are cached at most, unless `--memory` is given.
pub const DEFAULT_CACHE_BYTES: usize = 1 << 30;
/// Bytes that a join or a merge may hold however small the budget is, since a few batches take that much.
pub const LEAST_OPERATOR_BYTES: usize = 64 << 20;
/// Time for which a join works before it lets a cancel or a timeout be seen.
pub const WORK_BETWEEN_PAUSES: Duration = Duration::from_millis(20);
/// Bytes that all queries together may spill to the disk.
pub const MAX_SPILL_BYTES: u64 = 100 << 30;
/// Bytes of text, binary or VARIANT values that one function gives for one batch of rows.
pub const MAX_BATCH_BYTES: usize = 1 << 30;
/// Threads that run statements, however few cores there are, so that a slow plan holds up no other.
pub const MIN_STATEMENT_THREADS: usize = 4;
/// Damaged files that THAW$VERIFY names.
pub const MAX_REPORTED_DAMAGE: usize = 100;
/// Tables in one run of inner joins that are put in the best order; more are joined as written.
pub const MAX_REORDERED_TABLES: usize = 32;
/// Keys that a join collects to filter the scans of its other side.
pub const MAX_FILTERING_KEYS: usize = 4 << 20;
/// Rows in one Parquet file.
pub const SEGMENT_ROWS: usize = 8 * ROW_GROUP_ROWS;
/// Bytes above which a result that is kept for RESULT_SCAN moves from memory to the disk.
pub const MAX_KEPT_RESULT_BYTES: usize = 32 << 20;
/// Bytes of all kept results in memory; the oldest go first.
pub const MAX_KEPT_RESULTS_BYTES: usize = 128 << 20;
/// Bytes of one such result on the disk. All together may take twice as much.
pub const MAX_RESULT_FILE_BYTES: u64 = 4 << 30;
/// Such results on the disk, each of which holds a file descriptor.
pub const MAX_RESULT_FILES: usize = 64;
/// Time on the engine's clock for which RESULT_SCAN finds a result.
pub const RESULT_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// Statements remembered for QUERY_HISTORY, RESULT_SCAN and LAST_QUERY_ID.
pub const MAX_REMEMBERED_QUERIES: usize = 10_000;
/// Stack of each thread that plans or runs statements; planning recurses over the statement.
pub const PLANNING_STACK_BYTES: usize = 256 << 20;
/// Days between 1970 and the furthest date or timestamp, in either direction: about 250,000 years.
pub const MAX_EPOCH_DAYS: i32 = 91_000_000;
/// Steps in one interval constant, such as the two of `INTERVAL '1 day, 3 hours'`.
pub const MAX_INTERVAL_STEPS: usize = 100;
/// Bytes in a format model for numbers.
pub const MAX_NUMBER_FORMAT_BYTES: usize = 1024;
/// Bytes of a statement's text that QUERY_HISTORY shows.
pub const MAX_REMEMBERED_TEXT_BYTES: usize = 100_000;
/// Times that an ALTER starts again because another statement changed its object first.
pub const MAX_ALTER_ATTEMPTS: usize = 10;
/// Rows that the LIMIT of a SHOW may ask for.
pub const MAX_SHOW_ROWS: usize = 10_000;
/// Bytes in one message from a PostgreSQL client.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// Bytes in the first message of a connection.
pub const MAX_STARTUP_BYTES: usize = 10_000;
/// Seconds that a new connection has to send its first message.
pub const STARTUP_SECONDS: u64 = 60;
/// Named prepared statements on one connection, and likewise portals.
pub const MAX_PREPARED_OBJECTS: usize = 10_000;
/// Bytes in a query of `pg_catalog`, and in its translation.
pub const MAX_CATALOG_QUERY_BYTES: usize = 1 << 20;
/// Rows in the result of a query of `pg_catalog`.
pub const MAX_CATALOG_ROWS: usize = 1_000_000;
/// Time between attempts to stop a query of `pg_catalog` that nobody waits for.
pub const CATALOG_INTERRUPT_INTERVAL: Duration = Duration::from_millis(20);
/// Messages of a COPY FROM STDIN that wait for the loader.
pub const MAX_QUEUED_COPY_MESSAGES: usize = 16;
/// Bytes that wait in each direction of a connection before the faster side is held back.
pub const SOCKET_BUFFER_BYTES: usize = 64 << 10;
/// Stack of each thread that serves sockets; writing JSON recurses over the document.
pub const SOCKET_STACK_BYTES: usize = 32 << 20;
/// Seconds that a stopping process waits for its busy threads.
pub const SHUTDOWN_SECONDS: u64 = 3;
/// Time between two looks, by a stopping server, at whether its statements have ended.
pub const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Time that their replies then have to reach their clients.
pub const DRAIN_REPLY_WAIT: Duration = Duration::from_millis(250);
/// Rows in one printed table; a longer result continues in another.
pub const TABLE_PAGE_ROWS: usize = 1000;
/// Bytes of text after which a printed table ends early.
pub const TABLE_PAGE_BYTES: usize = 4 << 20;
/// Bytes of a file that a reader holds at once, unless one record needs more.
pub const READ_WINDOW_BYTES: usize = 1 << 20;
/// Bytes at the start of a file from which `TYPE = AUTO` learns how it writes text, numbers and dates.
pub const DETECTION_BYTES: usize = 1 << 20;
/// Bytes at the start of a file from which hints and notices judge it.
pub const DIAGNOSIS_BYTES: usize = 32 << 10;
/// Records from which a file's delimiter and quotes are found.
pub const DETECTION_ROWS: usize = 200;
/// Rows at the start of a file among which its header is looked for.
pub const HEADER_SEARCH_ROWS: usize = 50;
/// Files of one statement that are judged for notices, and as many again that had errors.
pub const DIAGNOSED_FILES: usize = 8;
/// Bytes in one record of a file.
pub const MAX_RECORD_BYTES: usize = MAX_VALUE_BYTES as usize;
/// Fields that are converted together, which bounds a batch of very wide rows.
pub const MAX_CHUNK_FIELDS: usize = 1 << 19;
/// Bytes of the message for a bad row.
pub const MAX_ROW_ERROR_BYTES: usize = 4096;
/// Rejected rows that are kept of one file or append.
pub const MAX_REJECTED_ROWS_PER_FILE: usize = 1000;
/// Bytes of a rejected row's text that are kept.
pub const MAX_REJECTED_TEXT_BYTES: usize = 16 << 10;
/// Bytes of one table's rejected rows that are kept, as stored.
pub const MAX_REJECTED_BYTES: usize = 4 << 20;
/// Failed files that one THAW$EXPLAIN_PIPE reads to find a format that suits them.
pub const MAX_EXAMINED_FILES: usize = 200;
/// Names in the FILES option of COPY.
pub const MAX_NAMED_FILES: usize = 1000;
/// Threads of one load.
pub const MAX_LOAD_THREADS: usize = 16;
/// Files that are worth another thread, however small they are.
pub const LOAD_FILES_PER_THREAD: usize = 256;
/// The highest `$n` in a query of staged files.
pub const MAX_STAGED_COLUMNS: usize = 10_000;
/// Columns that schema evolution may add in one load.
pub const MAX_EVOLVED_COLUMNS: usize = 100;
/// Bytes of the errors that one validation returns.
pub const MAX_VALIDATION_BYTES: usize = 256 << 20;
/// Days that COPY remembers a file.
pub const LOAD_METADATA_DAYS: i32 = 64;
/// Days that the load histories of ACCOUNT_USAGE reach back.
pub const ACCOUNT_LOAD_HISTORY_DAYS: i32 = 365;
/// Rows of INFORMATION_SCHEMA.LOAD_HISTORY.
pub const MAX_LOAD_HISTORY_ROWS: usize = 10_000;
/// Bytes of input that are worth another thread. A smaller load keeps its files' rows in order.
pub const LOAD_BYTES_PER_THREAD: u64 = 1 << 20;
/// Bytes of one file's rows that wait in memory to share a segment with other files' rows.
pub const MAX_HELD_FILE_BYTES: usize = 8 << 20;
/// Batches that a reader of staged files may be ahead of its query.
pub const MAX_QUEUED_CHUNKS: usize = 4;
/// Connections on each port, unless `--max-connections` says otherwise.
pub const DEFAULT_MAX_CONNECTIONS: u32 = 1000;
/// PostgreSQL connections beyond that, which may only cancel a statement or be told that the server is full.
pub const MAX_SURPLUS_CONNECTIONS: usize = 100;
/// Time before a first failed login is answered. It doubles with each failure for that name and address.
pub const FAILED_LOGIN_DELAY: Duration = Duration::from_millis(250);
/// What that time doubles up to.
pub const MAX_FAILED_LOGIN_DELAY: Duration = Duration::from_secs(4);
/// Time that a login waits behind failed ones.
pub const MAX_LOGIN_WAIT: Duration = Duration::from_secs(30);
/// Time for which failed logins are remembered.
pub const FAILED_LOGIN_MEMORY: Duration = Duration::from_secs(900);
/// Pairs of a name and an address whose failed logins are remembered.
pub const MAX_FAILED_LOGIN_SOURCES: usize = 10_000;
/// Seconds for which a bearer token is good, whatever it claims.
pub const MAX_TOKEN_SECONDS: f64 = 3600.0;
/// Seconds by which the clock of a token's issuer may be ahead.
pub const MAX_CLOCK_SKEW_SECONDS: f64 = 60.0;
/// Characters in a tag's value.
pub const MAX_TAG_VALUE_CHARACTERS: usize = 256;
/// Staged files whose checksums are remembered.
pub const MAX_CACHED_CHECKSUMS: usize = 200_000;
/// Time that an outbound connection has to be made.
pub const REMOTE_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Time that a remote server may send nothing, without `--remote-timeout`. It includes the upload of one part.
pub const DEFAULT_REMOTE_TIMEOUT: Duration = Duration::from_secs(60);
/// Times that a request to a cloud store is repeated after a failure that may pass.
pub const MAX_REMOTE_RETRIES: usize = 4;
/// Time after which such a request is no longer repeated.
pub const REMOTE_RETRY_PERIOD: Duration = Duration::from_secs(90);
/// Bytes in each part of an upload to a cloud store, unless that would make too many parts.
pub const UPLOAD_PART_BYTES: u64 = 8 << 20;
/// Bytes of `--storage` that are cached on the local disk, without `--storage-cache`.
pub const DEFAULT_STORAGE_CACHE_BYTES: u64 = 1 << 30;
/// Bytes that one request reads of a file that is wanted whole. A multiple of the blocks that have checksums.
pub const REMOTE_READ_BYTES: u64 = 8 << 20;
/// Parts in one upload.
pub const MAX_UPLOAD_PARTS: u64 = 10_000;
/// Parts of one upload that are sent at once.
pub const PARALLEL_UPLOAD_PARTS: usize = 4;
/// Bytes that a record of an external table is taken to have, to judge whether its query is worth several threads.
pub const ESTIMATED_ROW_BYTES: u64 = 100;
/// Seconds that an automatic refresh of a list of files waits for another refresh of it.
pub const AUTO_REFRESH_LOCK_SECONDS: u64 = 10;
/// Files that COPY FILES or an unload sends at once.
pub const PARALLEL_FILE_COPIES: usize = 8;
/// Days that COPY_HISTORY reaches back.
pub const COPY_HISTORY_DAYS: i32 = 14;
/// Days that ALTER PIPE ... REFRESH reaches back.
pub const PIPE_REFRESH_DAYS: i32 = 7;
/// Files that a pipe loads in one commit.
pub const MAX_FILES_PER_PIPE_COMMIT: usize = 1000;
/// Bytes of files after which a pipe adds no more to one commit.
pub const MAX_BYTES_PER_PIPE_COMMIT: u64 = 256 << 20;
/// Time that a pipe spends looking up the files of one commit.
pub const PIPE_GATHER_TIME: Duration = Duration::from_millis(500);
/// Files in one pipe's queue, beyond which it takes no more.
pub const MAX_QUEUED_FILES: usize = 1_000_000;
/// Failed attempts in a row after which a pipe pauses between attempts.
pub const PIPE_ATTEMPTS_BEFORE_BACKOFF: u32 = 3;
/// The first such pause.
pub const FIRST_PIPE_RETRY: Duration = Duration::from_millis(100);
/// The longest such pause.
pub const LONGEST_PIPE_RETRY: Duration = Duration::from_secs(30);
/// Days of pause after which an auto-ingest pipe must be forced to resume.
pub const PIPE_STALE_AFTER_DAYS: i32 = 14;
/// Days that ACCOUNT_USAGE.PIPE_USAGE_HISTORY reaches back.
pub const PIPE_USAGE_DAYS: i32 = 365;
/// Time between listings of a remote stage, without `--poll-interval`.
pub const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(10);
/// Messages in one receive from SQS, which allows no more.
pub const SQS_BATCH_MESSAGES: usize = 10;
/// Receives from SQS at once, while it has a backlog.
pub const MAX_SQS_RECEIVERS: usize = 8;
/// Seconds that a receive waits for a message. THAW$SETTLE must wait for it to end.
pub const SQS_WAIT_SECONDS: u64 = 1;
/// Bytes in a reply from a queue, a topic or a webhook.
pub const MAX_EVENT_REPLY_BYTES: usize = 32 << 20;
/// Characters of such a reply that an error quotes.
pub const MAX_QUOTED_REPLY_CHARS: usize = 300;
/// Time that one call to a queue, a topic or a webhook may take.
pub const EVENT_CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// Notices that a session holds for its client. Snowflake's drivers never take them.
pub const MAX_UNREAD_NOTICES: usize = 1000;
/// Notices of failed files that wait for their error integrations; the oldest go first.
pub const MAX_WAITING_NOTICES: usize = 10_000;
/// Notices that are sent to one integration before their delivery is recorded.
pub const MAX_NOTICES_PER_ROUND: usize = 100;
/// Files in one `insertFiles` request.
pub const MAX_INSERTED_FILES: usize = 5000;
/// Bytes in the path of each.
pub const MAX_INSERTED_PATH_BYTES: usize = 1024;
/// Files in one `insertReport` or `loadHistoryScan`.
pub const MAX_REPORTED_FILES: usize = 10_000;
/// Seconds that `insertReport` reaches back.
pub const INSERT_REPORT_SECONDS: u32 = 600;
/// Bytes in the body of any Snowpipe request, as it is sent.
pub const MAX_REQUEST_BODY_BYTES: usize = 32 << 20;
/// Bytes in the body of an append, as it is sent.
pub const MAX_APPEND_BYTES: usize = 4 << 20;
/// Bytes in such a body once it is decompressed. The streaming SDK ends a batch soon after 64 MB.
pub const MAX_DECODED_BODY_BYTES: usize = 96 << 20;
/// Bytes of all such bodies in memory, beyond which requests get 429.
pub const MAX_HELD_BODY_BYTES: usize = 128 << 20;
/// Time that such a body may take to arrive.
pub const REQUEST_BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// Uploads of the streaming SDK that wait on disk for their appends.
pub const MAX_WAITING_UPLOADS: usize = 256;
/// Time after which such an upload may be discarded.
pub const UPLOAD_LIFETIME: Duration = Duration::from_secs(600);
/// Times that an append starts again because its table was altered.
pub const MAX_APPEND_ATTEMPTS: usize = 5;
/// Bytes in a channel's offset token.
pub const MAX_OFFSET_TOKEN_BYTES: usize = 4096;
/// Channels of one pipe.
pub const MAX_CHANNELS_PER_PIPE: usize = 2000;
/// Days without use after which a channel is deleted.
pub const CHANNEL_IDLE_DAYS: i32 = 30;
/// Time that THAW$SETTLE waits for the events of mounted folders to catch up.
pub const FILE_EVENT_DELAY: Duration = Duration::from_secs(5);
/// New files that a pipe is told of one by one. Beyond that it lists its folder.
pub const MAX_FILE_HINTS: usize = 20_000;
/// Files in mounted folders whose last event is remembered.
pub const MAX_REMEMBERED_FILE_EVENTS: usize = 200_000;
/// How many times longer pipes rest than they spend listing mounted folders.
pub const FILE_RESCAN_REST_FACTOR: u32 = 400;
/// The longest time between a pipe's listings of a mounted folder.
pub const LONGEST_FILE_RESCAN_INTERVAL: Duration = Duration::from_secs(30);
/// The shortest.
pub const FILE_RESCAN_INTERVAL: Duration = Duration::from_secs(2);
/// Time that a writer has to rename a file after closing it, before a pipe takes it under its first name.
pub const FILE_RENAME_GRACE: Duration = Duration::from_millis(50);
/// Time without change after which a file is complete, if nothing was seen of its writer.
pub const FILE_QUIET_PERIOD: Duration = Duration::from_secs(1);
/// Time without change after which a file is complete, although its writer was never seen to close it.
pub const FILE_ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// Visits to every background service after which THAW$SETTLE gives up.
pub const MAX_SETTLE_ROUNDS: usize = 200;
/// Objects that it then names.
pub const MAX_NAMES_IN_SETTLE_ERROR: usize = 20;
/// Time that a scheduler sleeps before it reads the clock again, in case the system's has been set.
pub const MAX_SCHEDULER_SLEEP: Duration = Duration::from_secs(60);
/// Levels of CALL and EXECUTE IMMEDIATE within one statement.
pub const MAX_CALL_DEPTH: usize = 64;
/// Bytes of a result that a script holds, in a cursor or a RESULTSET.
pub const MAX_SCRIPT_RESULT_BYTES: usize = 1 << 30;
/// Bytes in a file that EXECUTE IMMEDIATE FROM runs.
pub const MAX_SCRIPT_FILE_BYTES: u64 = 10 << 20;
/// Levels of files that run one another.
pub const MAX_SCRIPT_FILE_DEPTH: usize = 5;
/// Tasks in one graph.
pub const MAX_GRAPH_TASKS: usize = 1000;
/// Predecessors of one task, and likewise its children.
pub const MAX_TASK_LINKS: usize = 100;
/// Runs of one graph at once, when its policy lets them overlap. Further ticks are dropped.
pub const MAX_OVERLAPPING_RUNS: usize = 100;
/// Bytes in a task's return value.
pub const MAX_RETURN_VALUE_BYTES: usize = 10_000;
/// Days that TASK_HISTORY reaches back.
pub const TASK_HISTORY_DAYS: i64 = 7;
/// Days that runs are kept, and so can be retried.
pub const TASK_RETRY_DAYS: i64 = 14;
/// Task runs that are kept, and likewise graph runs; the oldest go first.
pub const MAX_KEPT_TASK_RUNS: usize = 50_000;
/// Bytes of a statement or an error message that a kept run holds.
pub const MAX_TASK_RUN_TEXT_BYTES: usize = 10_000;
/// Grouping sets that one GROUP BY clause expands to.
pub const MAX_GROUPING_SETS: usize = 4096;
/// Distinct expressions among those grouping sets.
pub const MAX_GROUPING_SET_KEYS: usize = 48;
/// Days for which AT(STATEMENT => id) finds a statement that wrote.
pub const QUERY_ID_DAYS: i32 = 14;
/// Small neighbouring segments that are worth merging.
pub const COMPACTION_MIN_SEGMENTS: usize = 16;
/// Bytes below which a segment counts as small, if it also has less than a row group of rows.
pub const SMALL_SEGMENT_BYTES: u64 = 8 << 20;
/// Time that a finished compaction waits for its table's lock.
pub const COMPACTION_LOCK_WAIT: Duration = Duration::from_secs(1);
/// Time between a commit and the upkeep that follows it, in which more commits gather.
pub const UPKEEP_PAUSE: Duration = Duration::from_millis(100);
/// Time on the engine's clock between two looks for expired history.
pub const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);
/// Nodes in the plan of a CTE that runs for each mention of it; a larger one runs once, into memory.
pub const MAX_COPIED_PLAN_NODES: usize = 500;
/// Nodes in the plan that computes a query's changes.
pub const MAX_CHANGE_PLAN_NODES: usize = 2000;
/// Time without a statement after which a transaction that blocks another is aborted.
pub const BLOCKING_TRANSACTION_IDLE: Duration = Duration::from_secs(5 * 60);
/// Time without a statement after which any transaction is aborted.
pub const MAX_TRANSACTION_IDLE: Duration = Duration::from_secs(4 * 3600);
/// Sessions that Snowflake's drivers have open.
pub const MAX_DRIVER_SESSIONS: usize = 10_000;
/// Time on the engine's clock after which a driver must renew its session token.
pub const DRIVER_TOKEN_LIFETIME: Duration = Duration::from_secs(3600);
/// Time without a request after which a driver's session ends.
pub const DRIVER_SESSION_IDLE: Duration = Duration::from_secs(4 * 3600);
/// Time between two looks for the sessions, results and tickets that drivers have abandoned.
pub const DRIVER_SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// Time that an HTTP request waits for its statement before it is told to ask again.
pub const MAX_RESULT_WAIT: Duration = Duration::from_secs(45);
/// Statements sent over HTTP that are running or waiting for their session.
pub const MAX_RUNNING_REQUESTS: usize = 10_000;
/// Request ids that are remembered, so that a retry runs nothing.
pub const MAX_REMEMBERED_REQUESTS: usize = 200_000;
/// Bytes of rows after which the chunk that is sent within a reply ends.
pub const FIRST_CHUNK_BYTES: usize = 512 << 10;
/// Bytes of rows after which each later chunk ends.
pub const RESULT_CHUNK_BYTES: usize = 8 << 20;
/// Bytes above which an HTTP client's result moves from memory to the disk.
pub const SPOOL_MEMORY_BYTES: usize = 1 << 20;
/// Bytes of one such result. All together may take twice as much.
pub const MAX_SPOOL_BYTES: u64 = 16 << 30;
/// Results on the disk, each of which holds a file descriptor.
pub const MAX_SPOOL_FILES: usize = 256;
/// Time without use after which such a result is dropped.
pub const SPOOL_LIFETIME: Duration = Duration::from_secs(6 * 3600);
/// Time for which the URLs of a driver's PUT or GET are good.
pub const TRANSFER_TICKET_LIFETIME: Duration = Duration::from_secs(3600);
/// PUT and GET statements whose URLs are good at one time.
pub const MAX_TRANSFER_TICKETS: usize = 200_000;
/// Bytes of a request that earn its connection the whole of its time to send again.
pub const UPLOAD_PROGRESS_BYTES: usize = 1 << 20;
/// Savepoints in one transaction.
pub const MAX_SAVEPOINTS: usize = 100_000;
/// Refreshes of one dynamic table that its history keeps.
pub const MAX_REMEMBERED_REFRESHES: u64 = 1000;
/// Scheduled refreshes that fail in a row before their dynamic table is suspended.
pub const FAILURES_THAT_SUSPEND_REFRESH: usize = 5;
/// Rows that a history function returns unless its RESULT_LIMIT says otherwise.
pub const DEFAULT_HISTORY_ROWS: i64 = 100;
/// Rows that a RESULT_LIMIT may ask for.
pub const MAX_HISTORY_ROWS: usize = 10_000;
/// Steps in a MATCH_RECOGNIZE pattern, once its counted repeats and permutations are written out.
pub const MAX_PATTERN_STEPS: usize = 100_000;
/// Time that a command has to stop after a signal. It takes longer only if it is blocked on a terminal or a pipe.
pub const COMMAND_STOP_WAIT: Duration = Duration::from_millis(500);
/// Time for which a file with errors counts among the failures in the pipeline graph.
pub const GRAPH_FAILURE_WINDOW: Duration = Duration::from_secs(24 * 3600);
/// Runs of a task or a dynamic table in which the pipeline graph looks for failures.
pub const MAX_GRAPH_RUNS: usize = 100;
/// Loads that the console lists, and likewise loads with errors.
pub const MAX_LISTED_LOADS: usize = 200;
/// Periods in the console's chart of loads.
pub const MAX_LOAD_PERIODS: usize = 1000;
/// Bytes of a statement's description for a worker, or of a worker's report of a load.
pub const MAX_WORKER_MESSAGE_BYTES: usize = 1 << 30;
/// Time that a worker may leave a connection unanswered before it counts as lost.
pub const MAX_WORKER_SILENCE: Duration = Duration::from_secs(20);
/// Time that a worker has to accept a connection.
pub const WORKER_CONNECT_WAIT: Duration = Duration::from_secs(2);
/// Time for which a worker that did not answer is left out.
pub const ABSENT_WORKER_WAIT: Duration = Duration::from_secs(5);
/// The same for one that kept the server waiting.
pub const SILENT_WORKER_WAIT: Duration = Duration::from_secs(300);
/// Bytes of a staged file that count as one row, in deciding whether a COPY is large.
pub const TYPICAL_ROW_BYTES: u64 = 100;
