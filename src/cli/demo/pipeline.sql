-- stage -> pipe -> table -> stream -> task -> table -> dynamic table

CREATE FILE FORMAT order_csv TYPE = CSV SKIP_HEADER = 1 FIELD_OPTIONALLY_ENCLOSED_BY = '"';
CREATE STAGE landing FILE_FORMAT = order_csv;

-- The pipe appends every record of every file that lands.
CREATE TABLE order_events (id INT, happened_at TIMESTAMP_NTZ, city STRING, status STRING, total NUMBER(10, 2));
CREATE PIPE load_orders AUTO_INGEST = TRUE AS COPY INTO order_events FROM @landing;
CREATE STREAM new_events ON TABLE order_events APPEND_ONLY = TRUE;

-- The task runs when the stream has rows, and keeps each order as its latest event describes it.
CREATE TABLE orders LIKE order_events;
CREATE TASK apply_events
  WAREHOUSE = compute_wh
  USER_TASK_MINIMUM_TRIGGER_INTERVAL_IN_SECONDS = 10
  WHEN SYSTEM$STREAM_HAS_DATA('new_events')
AS
  MERGE INTO orders o
  USING (SELECT * FROM new_events QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY happened_at DESC) = 1) e
  ON o.id = e.id
  WHEN MATCHED AND e.happened_at > o.happened_at
    THEN UPDATE SET o.happened_at = e.happened_at, o.status = e.status, o.total = e.total
  WHEN NOT MATCHED THEN INSERT VALUES (e.id, e.happened_at, e.city, e.status, e.total);
ALTER TASK apply_events RESUME;

CREATE DYNAMIC TABLE revenue_by_city TARGET_LAG = '1 minute' WAREHOUSE = compute_wh AS
  SELECT city, COUNT(*) AS orders, SUM(total) AS revenue FROM orders WHERE status <> 'cancelled' GROUP BY city;
