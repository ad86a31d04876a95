-- Checks by duration, in five bins for each power of ten. Those under a microsecond count as one.
WITH binned AS (
    SELECT floor(5 * log10(greatest(duration_s, 1e-6)) + 1e-9) AS bin, count(*) AS checks
    FROM decisions
    WHERE producer = $producer AND isfinite(duration_s) AND _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY bin
)
SELECT pow(10, bin / 5) AS from_s, pow(10, (bin + 1) / 5) AS to_s, checks FROM binned ORDER BY bin;
