PUT file://orders/monday.csv @landing AUTO_COMPRESS = FALSE;
SELECT THAW$SETTLE();
-- Monday's file has landed. The pipe loaded it, and the task merged it into ORDERS:
SELECT id, city, status, total FROM orders ORDER BY id;

PUT file://orders/tuesday.csv @landing AUTO_COMPRESS = FALSE;
PUT file://orders/wednesday.csv @landing AUTO_COMPRESS = FALSE;
SELECT THAW$SETTLE();
-- Two more files have landed. Wednesday's has a bad row, so the pipe skipped it:
SELECT file_name, status, row_count, first_error_message
FROM TABLE(INFORMATION_SCHEMA.COPY_HISTORY(TABLE_NAME => 'order_events', START_TIME => DATEADD(hour, -1, CURRENT_TIMESTAMP())))
ORDER BY file_name;

EXECUTE TASK apply_events;
SELECT THAW$SETTLE();
-- Tuesday's shipped one order, cancelled one and added one:
SELECT id, city, status, total FROM orders ORDER BY id;

ALTER DYNAMIC TABLE revenue_by_city REFRESH;
-- The dynamic table REVENUE_BY_CITY follows:
SELECT * FROM revenue_by_city ORDER BY city;
