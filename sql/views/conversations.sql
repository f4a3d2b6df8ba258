-- One row a conversation, dated by its start.
SELECT
    * RENAME (status AS analysis_status),
    started_at AS timestamp,
    CASE WHEN error_count > 0 THEN 'Error' ELSE 'Ok' END AS status,
    coalesce(input_tokens + output_tokens, input_tokens, output_tokens) AS total_tokens,
    conversation_key::VARCHAR AS tiebreak
FROM window_conversations
