-- One row a current observation, with its pattern if it has one.
SELECT
    observation.*,
    observation.observation_id AS id,
    observation.observation_id AS tiebreak,
    observation.observed_at AS timestamp,
    observation.evidence[1] AS span_id,
    membership.pattern_id,
    membership.pattern_name,
    membership.assignment_score,
    membership.assignment_method,
    predecessor.replaces_observation_id
FROM window_observations AS observation
LEFT JOIN view_memberships AS membership ON membership.observation_id = observation.observation_id
LEFT JOIN view_predecessors AS predecessor ON predecessor.superseded_by = observation.observation_id
