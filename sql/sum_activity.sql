-- One row a segment, and one with a null `segment` for each whole conversation. Reads `activity`.
SELECT
    conversation_key,
    segment,
    any_value(organization) AS organization,
    any_value(project) AS project,
    any_value(conversation_id) AS conversation_id,
    min(start_time) AS started_at,
    max(start_time) AS last_activity_at,
    (max(epoch_us(start_time) + coalesce(duration_ns, 0) // 1000) - min(epoch_us(start_time))) / 1000 AS duration_ms,
    count(*) AS span_count,
    count(DISTINCT trace_id) AS trace_count,
    coalesce(
        nullif(count(*) FILTER (type = 'user_message'), 0), count(DISTINCT trace_id) FILTER (type = 'llm_call')
    ) AS turn_count,
    count(*) FILTER (type = 'llm_call') AS llm_call_count,
    count(*) FILTER (type = 'llm_call' AND status = 'Error') AS failed_llm_call_count,
    count(*) FILTER (type = 'tool_call') AS tool_call_count,
    count(*) FILTER (type = 'tool_call' AND status = 'Error') AS failed_tool_call_count,
    count(*) FILTER (status = 'Error') AS error_count,
    sum(input_tokens)::BIGINT AS input_tokens,
    sum(output_tokens)::BIGINT AS output_tokens,
    -- Summed as decimals: a sum of floats depends on their order.
    sum(cost_usd::DECIMAL(38, 12))::DOUBLE AS cost_usd,
    -- arg_max and arg_min pass over nulls.
    arg_max(runtime_group, position) AS runtime_group,
    arg_max(recipe_git_commit_sha, position) AS recipe_git_commit_sha,
    arg_max(environment, position) AS environment,
    arg_max(experiment, position) AS experiment,
    arg_min(service_name, position) AS service_name,
    arg_min(user_id, position) AS user_id,
    list_reduce(
        list(metadata ORDER BY position) FILTER (metadata IS NOT NULL),
        lambda merged, later: CASE WHEN merged = later THEN merged ELSE json_merge_patch(merged, later) END
    ) AS metadata,
    count(DISTINCT recipe_git_commit_sha) AS commit_count,
    coalesce(list_sort(list(DISTINCT model) FILTER (model IS NOT NULL)), []) AS models,
    coalesce(list_sort(list(DISTINCT agent_name) FILTER (agent_name IS NOT NULL)), []) AS agent_names,
    max(segment) + 1 AS segment_count,
    md5(arg_max(content_so_far, position)::VARCHAR) AS source_hash
FROM activity
GROUP BY GROUPING SETS ((conversation_key, segment), (conversation_key))
