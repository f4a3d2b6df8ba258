-- One row an observation that took another's place.
SELECT superseded_by, arg_max(observation_id, (superseded_at, observation_id)) AS replaces_observation_id
FROM lake_superseded_observations
GROUP BY superseded_by
