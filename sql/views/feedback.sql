-- One row a piece of feedback. Its user is not inherited: someone else may have given it.
SELECT
    feedback.* REPLACE (
        coalesce(runtime_group, its_runtime_group) AS runtime_group,
        coalesce(recipe_git_commit_sha, its_commit) AS recipe_git_commit_sha,
        coalesce(environment, its_environment) AS environment,
        coalesce(experiment, its_experiment) AS experiment,
        coalesce(service_name, its_service_name) AS service_name,
        merged_metadata(its_metadata, metadata) AS metadata
    ),
    event_id AS id,
    record_key || event_id AS tiebreak
FROM window_feedback AS feedback
LEFT JOIN view_inherited ON its_key = feedback.conversation_key
