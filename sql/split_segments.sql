-- One row a chat span, with the segment that it falls in. Reads `spans`.
-- A segment's hash sums its spans and all earlier ones, so a late span changes every hash from there on.
CREATE TEMP TABLE activity AS
WITH ordered AS (
    SELECT
        *,
        row_number() OVER in_order AS position,
        start_time - lag(start_time) OVER in_order >= $quiet_period AS resumes,
        -- A span's key, and what a later span of its trace can still correct.
        (
            md5_number(json_array(
                record_key, type, inside_tool, input_tokens, output_tokens, user_id, metadata,
                runtime_group, recipe_git_commit_sha, environment, experiment, service_name
            )::VARCHAR) >> 64
        )::HUGEINT AS content
    FROM spans
    WINDOW in_order AS (PARTITION BY conversation_key ORDER BY start_time, source_file, source_index, record_key)
)
SELECT
    *,
    count(*) FILTER (resumes) OVER so_far AS segment,
    sum(content) OVER so_far AS content_so_far
FROM ordered
WINDOW so_far AS (PARTITION BY conversation_key ORDER BY position ROWS UNBOUNDED PRECEDING)
