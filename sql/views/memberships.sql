-- One row an observation that is in a pattern.
SELECT
    observation_id,
    observed_at AS timestamp,
    pattern_id,
    name AS pattern_name,
    score AS assignment_score,
    method AS assignment_method
FROM window_pattern_assignments
LEFT JOIN lake_patterns USING (pattern_id)
