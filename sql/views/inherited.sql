-- One row a conversation: what its events take from it when they do not say.
SELECT
    conversation_key AS its_key,
    runtime_group AS its_runtime_group,
    recipe_git_commit_sha AS its_commit,
    environment AS its_environment,
    experiment AS its_experiment,
    service_name AS its_service_name,
    user_id AS its_user_id,
    metadata AS its_metadata
FROM lake_conversations
