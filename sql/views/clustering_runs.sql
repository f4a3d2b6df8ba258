-- One row a clustering of one scope.
SELECT *, run_id AS id, run_id AS tiebreak, ran_at AS timestamp
FROM window_clustering_runs, view_no_conversation
