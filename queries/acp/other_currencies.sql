-- The cost in each currency but dollars.
SELECT cost_currency, sum(cost::DECIMAL(22, 10))::DOUBLE AS cost
FROM _acp_activity
WHERE cost_currency <> 'USD' AND _selected($scope, time, resource_id, NULL, NULL)
GROUP BY cost_currency
ORDER BY cost_currency;
