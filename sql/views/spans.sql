-- One row a span.
SELECT *, start_time AS timestamp FROM window_spans
