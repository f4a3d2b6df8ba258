-- One row a segment, and one for each span of a conversation that has been landed but not sessionized.
SELECT *, status = 'analysed' AS analysed FROM window_segments
UNION ALL BY NAME
SELECT * EXCLUDE (status), false AS analysed
FROM window_spans SEMI JOIN lake_sessionize_queue USING (conversation_key)
WHERE type <> 'other'
