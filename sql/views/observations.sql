-- One row a current observation, with its pattern if it has one.
-- The joined sides are grouped by their keys, which lets DuckDB drop a join that a query does not use.
SELECT
    observation.*,
    observation.observation_id AS id,
    observation.observation_id AS tiebreak,
    observation.observed_at AS timestamp,
    observation.evidence[1] AS span_id,
    assignment.pattern_id,
    assignment.assignment_score,
    assignment.assignment_method,
    assignment.pattern_name,
    predecessor.replaces_observation_id
FROM window_observations AS observation
LEFT JOIN (
    SELECT
        conversation_key,
        observation_id,
        any_value(pattern_id) AS pattern_id,
        any_value(name) AS pattern_name,
        any_value(score) AS assignment_score,
        any_value(method) AS assignment_method
    FROM window_pattern_assignments LEFT JOIN lake_patterns USING (pattern_id)
    GROUP BY conversation_key, observation_id
) AS assignment
    ON assignment.conversation_key = observation.conversation_key
    AND assignment.observation_id = observation.observation_id
LEFT JOIN view_predecessors AS predecessor ON predecessor.superseded_by = observation.observation_id
