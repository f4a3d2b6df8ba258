-- One row a pattern, dated by its latest change.
SELECT *, pattern_id AS id, pattern_id AS tiebreak, updated_at AS timestamp, name AS pattern_name
FROM lake_patterns, view_no_conversation
