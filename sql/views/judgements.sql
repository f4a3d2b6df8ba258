-- One row a verdict.
SELECT
    judgement.* REPLACE (
        coalesce(runtime_group, its_runtime_group) AS runtime_group,
        coalesce(recipe_git_commit_sha, its_commit) AS recipe_git_commit_sha,
        coalesce(environment, its_environment) AS environment,
        coalesce(experiment, its_experiment) AS experiment,
        coalesce(service_name, its_service_name) AS service_name,
        coalesce(user_id, its_user_id) AS user_id,
        merged_metadata(its_metadata, metadata) AS metadata,
        protocol_id(organization, project, experiment_arm_id) AS experiment_arm_id
    ),
    experiment_arm_id AS experiment_arm,
    event_id AS id,
    record_key || event_id AS tiebreak
FROM window_judgements AS judgement
LEFT JOIN view_inherited ON its_key = judgement.conversation_key
