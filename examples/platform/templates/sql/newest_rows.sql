SELECT *
FROM `{{ params.source }}`
QUALIFY ROW_NUMBER() OVER (PARTITION BY {{ params.key }} ORDER BY updated_at DESC) = 1
