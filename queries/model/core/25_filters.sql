-- The user's filters. `scope` is the struct that analysis/scope.py binds as $scope.

-- Whether a resource's named values meet every condition. A missing attribute has none of the values.
CREATE OR REPLACE MACRO _meets(conditions, named) AS list_bool_and(list_transform(
    conditions::STRUCT(attribute VARCHAR, "values" VARCHAR[], negated BOOLEAN)[],
    lambda c: coalesce(list_contains(c."values", named[c.attribute]), false) <> c.negated
));

-- Whether a row passes the filters. Pass NULL for a column that the row lacks: a filter on that column then
-- leaves the row out.
CREATE OR REPLACE MACRO _selected(scope, at_time, of_resource, policy_id, tool) AS
    (scope.since IS NULL OR at_time >= scope.since::TIMESTAMP)
    AND (scope.until IS NULL OR at_time < scope.until::TIMESTAMP)
    AND (scope.policies IS NULL OR list_contains(scope.policies::VARCHAR[], policy_id::VARCHAR))
    AND (scope.tools IS NULL OR list_contains(scope.tools::VARCHAR[], tool::VARCHAR))
    AND (scope.conditions IS NULL OR coalesce(of_resource, 0) IN (
        SELECT r.resource_id
        FROM (FROM _resources UNION ALL SELECT 0, NULL) AS r
        WHERE _meets(struct_extract(scope, 'conditions'), r.named)
    ));
