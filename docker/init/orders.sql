-- Loads each CSV file that appears in docker/buckets/sales, such as those of examples/orders.

CREATE TABLE orders (id INT, placed DATE, city STRING, status STRING, total NUMBER(10,2));
CREATE STAGE landing URL = 's3://sales/' FILE_FORMAT = (SKIP_HEADER = 1 FIELD_OPTIONALLY_ENCLOSED_BY = '"');
CREATE PIPE feed AUTO_INGEST = TRUE AS COPY INTO orders FROM @landing;
ALTER PIPE feed REFRESH;
