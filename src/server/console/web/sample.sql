-- A small pipeline in a database of its own. Run all of it, then open Pipeline.
CREATE DATABASE sample_shop;

CREATE STAGE landing FILE_FORMAT = (TYPE = CSV SKIP_HEADER = 1);
CREATE TABLE order_events (id INT, city STRING, total NUMBER(10,2));
CREATE PIPE order_pipe AUTO_INGEST = TRUE AS COPY INTO order_events FROM @landing;

CREATE STREAM new_events ON TABLE order_events;
CREATE TABLE orders (id INT, city STRING, total NUMBER(10,2));
CREATE TASK merge_orders WAREHOUSE = compute_wh WHEN SYSTEM$STREAM_HAS_DATA('new_events') AS
  MERGE INTO orders o USING new_events e ON o.id = e.id
  WHEN MATCHED THEN UPDATE SET o.city = e.city, o.total = e.total
  WHEN NOT MATCHED THEN INSERT VALUES (e.id, e.city, e.total);
ALTER TASK merge_orders RESUME;

CREATE DYNAMIC TABLE city_totals TARGET_LAG = '1 minute' WAREHOUSE = compute_wh AS
  SELECT city, SUM(total) AS total FROM orders GROUP BY city;

-- Two files land. The second has a row that will not load.
COPY INTO @landing/monday.csv
  FROM (SELECT * FROM VALUES (1, 'Oslo', '19.90'), (2, 'Lyon', '5.00') AS t (id, city, total))
  FILE_FORMAT = (TYPE = CSV COMPRESSION = NONE) HEADER = TRUE SINGLE = TRUE;
COPY INTO @landing/tuesday.csv
  FROM (SELECT * FROM VALUES (3, 'Porto', '8.00'), (4, 'Oslo', 'twelve') AS t (id, city, total))
  FILE_FORMAT = (TYPE = CSV COMPRESSION = NONE) HEADER = TRUE SINGLE = TRUE;
