-- One row a change of an observation's pattern.
SELECT
    assignment.*,
    event_id AS id,
    event_id AS tiebreak,
    assigned_at AS timestamp,
    NULL::VARCHAR AS trace_id,
    NULL::VARCHAR AS span_id,
    its_runtime_group AS runtime_group,
    its_commit AS recipe_git_commit_sha,
    its_environment AS environment,
    its_experiment AS experiment,
    its_service_name AS service_name,
    its_user_id AS user_id,
    its_metadata AS metadata
FROM window_assignment_history AS assignment
LEFT JOIN view_inherited ON its_key = assignment.conversation_key
