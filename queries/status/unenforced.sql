-- How many calls and sessions Archestra let run while enforcement was off, within the period of $scope.
SELECT kind, count(*)
FROM raw_unenforced
WHERE ($scope.since IS NULL OR _timestamp(time_ns) >= $scope.since::TIMESTAMP)
  AND ($scope.until IS NULL OR _timestamp(time_ns) < $scope.until::TIMESTAMP)
GROUP BY kind
ORDER BY kind;
