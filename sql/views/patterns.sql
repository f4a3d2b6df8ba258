-- One row an observation that is in a pattern, dated by the observation.
SELECT
    observation.*,
    observation.observed_at AS timestamp,
    assignment.pattern_id,
    assignment.score AS assignment_score,
    assignment.method AS assignment_method,
    pattern.name AS pattern_name,
    pattern.description,
    pattern.status,
    pattern.action,
    pattern.muted,
    pattern.replacement_pattern_id,
    pattern.derived_from_pattern_id,
    pattern.run_id
FROM window_observations AS observation
JOIN window_pattern_assignments AS assignment ON assignment.observation_id = observation.observation_id
JOIN lake_patterns AS pattern ON pattern.pattern_id = assignment.pattern_id
