-- One row an observation, current or superseded.
SELECT * FROM view_observations
UNION ALL BY NAME
SELECT
    observation.*,
    observation.observation_id AS id,
    observation.observation_id AS tiebreak,
    observation.observed_at AS timestamp,
    observation.evidence[1] AS span_id,
    predecessor.replaces_observation_id
FROM window_superseded_observations AS observation
LEFT JOIN view_predecessors AS predecessor ON predecessor.superseded_by = observation.observation_id
