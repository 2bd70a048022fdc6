SELECT
    toStartOfMonth(block_timestamp) AS month,
    contract_address AS pool,
    count() AS swaps,
    sum(abs(toInt256(decoded_params['amount0']))) AS volume
FROM {{ ref('events') }}
WHERE event_name = 'Swap' AND decoded_params['amount0'] IS NOT NULL
GROUP BY month, pool
