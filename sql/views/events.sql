-- One row an event of any family. A column that a family lacks is null.
SELECT 'introspection.observation' AS event_name, * FROM view_observations
UNION ALL BY NAME
SELECT 'introspection.pattern' AS event_name, * FROM view_pattern_states
UNION ALL BY NAME
SELECT 'introspection.pattern.assignment' AS event_name, * FROM view_assignments
UNION ALL BY NAME
SELECT 'introspection.observation_clustering.run' AS event_name, * FROM view_clustering_runs
UNION ALL BY NAME
SELECT 'introspection.feedback' AS event_name, * FROM view_feedback
UNION ALL BY NAME
SELECT 'introspection.judgement' AS event_name, * FROM view_judgements
