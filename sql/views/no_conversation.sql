-- One row: the envelope of an event that is about no one conversation.
SELECT
    NULL::VARCHAR AS conversation_id,
    NULL::BIGINT AS conversation_key,
    NULL::VARCHAR AS trace_id,
    NULL::VARCHAR AS span_id,
    NULL::VARCHAR AS recipe_git_commit_sha,
    NULL::VARCHAR AS environment,
    NULL::VARCHAR AS experiment,
    NULL::VARCHAR AS service_name,
    NULL::VARCHAR AS user_id,
    NULL::VARCHAR AS metadata
