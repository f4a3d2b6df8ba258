-- One row a trend (a pattern in one environment) and slot (such as a day or a commit) in which its
-- cohort had an analysed conversation. Reads `members` and `analysed`.
WITH totals AS (
    SELECT cohort, slot, count(DISTINCT conversation_key) AS analysed
    FROM analysed
    WHERE slot IS NOT NULL
    GROUP BY ALL
),

hits AS (
    SELECT trend, slot, count(DISTINCT conversation_key) AS conversations
    FROM members
    GROUP BY ALL
)

SELECT trend, slot, coalesce(conversations, 0) AS conversations, analysed
FROM (SELECT DISTINCT trend, cohort FROM members)
JOIN totals USING (cohort)
LEFT JOIN hits USING (trend, slot)
ORDER BY trend, slot
